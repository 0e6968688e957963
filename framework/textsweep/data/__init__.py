"""Labelled examples: reading, checking and splitting them."""
