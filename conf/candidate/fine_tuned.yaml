# @package _global_
# A fine-tuned encoder. With few texts, a linear model on its vectors is as good.
defaults:
  - override /model: transformer

only_if:
  rows: 1000
