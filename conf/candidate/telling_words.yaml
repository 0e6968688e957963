# @package _global_
# A linear SVM on TF-IDF of up to three words, each scaled by how much it tells of the class.
defaults:
  - override /embedder: tfidf
  - override /model: svm

embedder:
  ngrams: 3
model:
  C: null
  scaled: true

guess:
  when: words_lead
  cost: 8
