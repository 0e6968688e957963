defaults:
  - /schema/embedder/word2vec@_here_
  - _self_

path: null # a word2vec file, text or .bin; null trains on the train split
keep_words: 100000 # besides the training words, a model keeps this many of the file's first
# For training:
dimensions: 100 # of a vector
skip_gram: true # false is CBOW
window: 5 # words of context on each side
min_count: 3 # rarer words get no vector
epochs: null # null: 5 to 100, more for less text
workers: 1 # more is faster, but then a seed no longer repeats
