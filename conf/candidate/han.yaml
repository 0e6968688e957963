# @package _global_
# A hierarchical attention network, for many long texts.
defaults:
  - override /embedder: word2vec
  - override /model: han

only_if:
  rows: 5000
  words: 30

guess:
  when: thorough
  rows_a_class: 200
  cost: 60
  folds: 2
