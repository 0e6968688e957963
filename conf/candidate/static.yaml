# @package _global_
# A linear SVM on static token vectors, and on pairs of tokens. It needs the extra `sentence`.
defaults:
  - override /embedder: static
  - override /model: svm

embedder:
  pairs: true

guess:
  error: 1.0
  spread: 0.2
  cost: 2
  distilled: embedder
