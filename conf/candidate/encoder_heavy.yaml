# @package _global_
# A linear SVM on a pretrained encoder's vectors, concatenated with TF-IDF at a lower weight.
defaults:
  - override /embedder: union
  - override /model: svm

embedder:
  tfidf:
    characters: true
    weight: 0.7
  sentence:
    name: intfloat/e5-small-v2
    centre: true
    weight: 1.0

guess:
  when: words_lead
  cost: 7
  encoder: embedder.sentence
