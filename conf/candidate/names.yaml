# @package _global_
# The classes' names beside the labels. It needs the extra `sentence`.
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
