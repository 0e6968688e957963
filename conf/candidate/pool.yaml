# @package _global_
# A model that learns from the class names, the unlabelled texts and any labels.
# It needs the extra `sentence`.
defaults:
  - override /embedder: sentence
  - override /model: names

model:
  pool: true

guess:
  cost: 4
  encoder: embedder
  together: true
  pool: true
