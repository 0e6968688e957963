# @package _global_
# A fine-tuned encoder. With few texts, a linear model on the frozen encoder is as accurate.
defaults:
  - override /model: transformer

only_if:
  rows: 1000

guess:
  when: thorough
  rows_a_class: 200
  folds: 2
  encoder: model
  training: 6.5
  rows_seen: 10000
