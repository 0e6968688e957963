# @package _global_
# A published recipe: food reviews of one star against five, by a hierarchical attention network.
# The values for each plugin are in recipe/amazon_han/.
defaults:
  - override /dataset: amazon
  - override /embedder: word2vec
  - override /model: han
