"""Cleans raw text, splits it into sentences and tokens, and shades tokens for explanations."""
