# @package _global_
# A linear SVM on TF-IDF of up to three words, each scaled by how much it tells of the class.
defaults:
  - override /embedder: tfidf
  - override /model: svm

embedder:
  ngrams: 3
model:
  scaled: true

guess:
  error: 0.99
  spread: 0.06
  rows_a_class: 1000
  cost: 4
