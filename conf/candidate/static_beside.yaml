# @package _global_
# A linear SVM on TF-IDF, concatenated with static token vectors.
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
  when: words_lead
  cost: 14
  distilled: embedder.static
