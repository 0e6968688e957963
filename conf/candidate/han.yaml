# @package _global_
# A hierarchical attention network, for many long texts. Folds of it would take too long.
defaults:
  - override /embedder: word2vec
  - override /model: han

only_if:
  rows: 5000
  words: 30
