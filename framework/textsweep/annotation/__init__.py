"""Labelling by active learning: the file of labels, the learner, and the loop that joins them."""
