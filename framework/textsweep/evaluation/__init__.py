"""Scores and probabilities."""
