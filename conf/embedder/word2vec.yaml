defaults:
  - /schema/embedder/word2vec@_here_
  - _self_

#: a file of word2vec vectors, as text or .bin; null trains vectors on the training texts
path: null
#: in addition to the training words, a saved model keeps this many of the first (most common) words
#: of the vector file
keep_words: 100000

#: the number of dimensions of a word vector, when training vectors
dimensions: 100
#: train vectors by skip-gram; false uses CBOW
skip_gram: true
#: the number of context words on each side, when training vectors
window: 5
#: when training vectors, a word that occurs fewer times than this gets no vector
min_count: 3
#: the number of epochs of training vectors; null takes from 5 to 100, with more for less text
epochs: null
#: the number of training threads; more than one is faster, but the same seed then gives different
#: vectors
workers: 1
