"""Spends a budget: which encoders, which jobs, and in what order."""
