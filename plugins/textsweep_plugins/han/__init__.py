"""The hierarchical attention network and its training step; `models/han.py` is the plugin.

This package imports only torch and numpy, so that its tests and benchmark run on a bare GPU
machine.
"""
