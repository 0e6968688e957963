# @package _global_
# A hierarchical attention network, for many long texts.
defaults:
  - override /embedder: word2vec
  - override /model: han

only_if:
  rows: 5000
  words: 30

guess:
  error: 0.95
  spread: 0.1
  rows_a_class: 3000
  cost: 60
  folds: 2
