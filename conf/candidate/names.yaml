# @package _global_
# A model that learns from the class names and any labels. It needs the extra `sentence`.
defaults:
  - override /embedder: sentence
  - override /model: names

model:
  pool: false

guess:
  cost: 2
  encoder: embedder
  together: true
  pool: false
