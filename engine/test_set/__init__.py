"""The test set. This package alone decides which rows may be shown or fitted, and logs those that it exposes.

`assignment` draws the test rows, `access` and `aggregates` expose the others, and `masking` hides sealed cells.
`exposure` and `exposure_log` are the record, `status` and `seal` interpret it, and `scores` evaluates an opened set.
"""
