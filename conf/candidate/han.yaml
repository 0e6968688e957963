# @package _global_
# A hierarchical attention network, for many long texts.
defaults:
  - override /embedder: word2vec
  - override /model: han

only_if:
  rows: 5000
  words: 30
