"""Functions of Predictions: metrics, intervals, tests and label issues. Also drift."""
