# @package _global_
# A fine-tuned encoder. With few texts, a linear model on its vectors is as good.
defaults:
  - override /model: transformer

only_if:
  rows: 1000

guess:
  error: 0.92
  spread: 0.06
  rows_a_class: 3000
  folds: 2
  encoder: model
  training: 10
  rows_seen: 10000
