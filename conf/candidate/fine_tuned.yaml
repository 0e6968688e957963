# @package _global_
# A fine-tuned encoder. With few texts, a linear model on the frozen encoder is as accurate.
# On pairs of texts, it is a cross-encoder.
defaults:
  - override /model: transformer

only_if:
  rows: 1000

guess:
  when: thorough
  pairs: true
  rows_a_class: 200
  folds: 2
  encoder: model
  training: 6.5
  rows_seen: 10000
