# @package _global_
# A linear SVM on TF-IDF of word 1- to 3-grams, each scaled by how informative it is about the
# class, as in NBSVM.
defaults:
  - override /embedder: tfidf
  - override /model: svm

embedder:
  ngrams: 3
model:
  scaled: true

guess:
  when: words_lead
  cost: 8
