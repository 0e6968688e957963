# @package _global_
# A linear SVM on static token vectors. It needs the extra `sentence`.
defaults:
  - override /embedder: static
  - override /model: svm

guess:
  error: 1.1
  spread: 0.2
  cost: 2
  distilled: embedder
