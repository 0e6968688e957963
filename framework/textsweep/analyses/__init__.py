"""Analyses of new data with saved models: `compare --on` and `shares`."""
