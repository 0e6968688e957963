# @package _global_
# A linear SVM on TF-IDF, concatenated with a pretrained encoder's vectors at a lower weight.
defaults:
  - override /embedder: union
  - override /model: svm

embedder:
  tfidf:
    characters: true
    weight: 0.5
  sentence:
    name: intfloat/e5-small-v2
    centre: true
    weight: 0.3

guess:
  when: words_lead
  cost: 7
  encoder: embedder.sentence
