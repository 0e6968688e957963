"""Turns overrides and Python values into a `RunConfig`. The layers below never import Hydra.

`values.py` and `defaults.py` do not import Hydra, so that the estimators can use them.
"""
