# @package _global_
# A linear SVM on TF-IDF of words, bigrams and character n-grams.
defaults:
  - override /embedder: tfidf
  - override /model: svm

embedder:
  characters: true

guess:
  error: 0.93
  spread: 0.1
  cost: 4
