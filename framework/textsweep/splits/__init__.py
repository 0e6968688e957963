"""From a corpus as it was read to three audited splits, and folds."""
