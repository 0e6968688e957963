"""Applies a saved model to HTTP requests, and to files of any size."""
