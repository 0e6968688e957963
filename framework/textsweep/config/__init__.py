"""From overrides and Python values to a `RunConfig`. Hydra goes no further than this package.

`values.py` and `defaults.py` do not import Hydra, so that the estimators can use them.
"""
