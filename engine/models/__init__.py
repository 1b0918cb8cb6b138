"""Model families: sets of candidate models in order of complexity.

- `base` defines the interface that every family implements, and is the place to start reading.
- `polynomial`, `spline` and `nonlinear` are the families, and `log_x` wraps any of them in a logarithmic x.
- `settings` names a family by its key, `registry` lists those that need no settings, and `factory` builds them.
- `scores`, `selection_rules` and `equality_constraints` hold the array computations that the families share.
"""
