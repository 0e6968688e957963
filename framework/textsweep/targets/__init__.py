"""What is predicted, with a file for each kind; and `Predictions`, which is what came back."""
