"""A saved model over HTTP, and on a file of any size."""
