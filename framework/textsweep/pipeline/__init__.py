"""A run from data to saved Classifier, and a sweep of runs."""
