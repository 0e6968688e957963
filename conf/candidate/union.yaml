# @package _global_
# A linear SVM on TF-IDF beside a pretrained sentence model. It needs the extra `sentence`.
defaults:
  - override /embedder: union
  - override /model: svm

embedder:
  tfidf:
    characters: true
