# No explanations.
