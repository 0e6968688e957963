# @package _global_
# An encoder that is truncated to its first few layers and fine-tuned. A search tries it only if
# limit.ms or limit.megabytes is set, or if you name this candidate.
defaults:
  - override /model: transformer

model:
  learning_rate: 0.0002

only_if:
  rows: 1000

guess:
  when: thorough
  rows_a_class: 200
  folds: 2
  encoder: model
  depths: [2, 3, 4]
  training: 6.5
  rows_seen: 10000
