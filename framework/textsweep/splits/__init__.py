"""Turns a loaded corpus into audited train, dev and test splits, and cross-validation folds."""
