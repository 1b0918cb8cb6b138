"""The output of `polysweep analyze`, as text or JSON. `summary` assembles it from a module for each feature.

docs/command-line.md documents the JSON keys.
"""
