# @package _global_
# An encoder with only its last two layers fine-tuned, which costs a fifth as much as all of them.
defaults:
  - override /model: transformer

model:
  layers: 2
  learning_rate: 0.00015

only_if:
  rows: 1000

guess:
  when: thorough
  rows_a_class: 200
  folds: 2
  encoder: model
  training: 2
  rows_seen: 5000
