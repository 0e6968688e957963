"""Analyses of `Predictions`: metrics, intervals, significance tests, label issues and drift."""
