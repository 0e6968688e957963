# @package _global_
# The union with less weight on the sentence model.
defaults:
  - override /embedder: union
  - override /model: svm

embedder:
  tfidf:
    characters: true
  sentence:
    weight: 0.5
