# @package _global_
# Ridge regression on several layers of a pretrained encoder, concatenated with TF-IDF.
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
  most_rows: 20000 # the sparse matrix takes three times the memory of a dense one

guess:
  when: words_close
  cost: 20
  encoder: embedder.sentence
