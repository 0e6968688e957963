# @package _global_
# A linear SVM on TF-IDF of words, bigrams and character n-grams.
defaults:
  - override /embedder: tfidf
  - override /model: svm

embedder:
  characters: true

guess:
  when: words_close
  cost: 8
