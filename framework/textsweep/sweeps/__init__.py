"""A sweep of runs: its jobs, its budget, their ranking and the best model."""
