# @package _global_
# A linear SVM on TF-IDF, with static token vectors beside it.
defaults:
  - override /embedder: union
  - override /model: svm

embedder:
  parts: [tfidf, static]
  tfidf:
    characters: true
  static:
    weight: 0.6

guess:
  error: 0.85
  spread: 0.12
  cost: 7
  distilled: embedder.static
