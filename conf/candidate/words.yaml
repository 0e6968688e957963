# @package _global_
# A linear SVM on TF-IDF of words and bigrams.
defaults:
  - override /embedder: tfidf
  - override /model: svm

guess:
  cost: 1
