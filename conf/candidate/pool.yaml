# @package _global_
# The classes' names and the unlabelled texts, beside any labels. It needs the extra `sentence`.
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
