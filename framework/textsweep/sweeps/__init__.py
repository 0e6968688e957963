"""Runs the jobs of a sweep within its budget, ranks them, and keeps the best model."""
