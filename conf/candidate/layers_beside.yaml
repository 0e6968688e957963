# @package _global_
# Ridge regression on several layers of a pretrained encoder, with TF-IDF beside them.
defaults:
  - override /embedder: union
  - override /model: ridge

embedder:
  tfidf:
    characters: true
  sentence:
    name: intfloat/e5-small-v2
    layers: auto

only_if:
  most_rows: 20000 # its sparse matrix takes three times the memory of the dense one

guess:
  when: words_close
  cost: 20
  encoder: embedder.sentence
