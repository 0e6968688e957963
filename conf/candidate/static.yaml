# @package _global_
# A linear SVM on static token vectors, and on pairs of tokens. It needs the extra `sentence`.
defaults:
  - override /embedder: static
  - override /model: svm

embedder:
  pairs: true

guess:
  when: words_lead
  cost: 5
  distilled: embedder
