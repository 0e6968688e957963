"""What is predicted: a `Target` and its parts; and `Predictions`, which is what a model gave."""
