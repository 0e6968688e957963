defaults:
  - /schema/embedder/glove@_here_
  - _self_

#: the GloVe vectors to use, which are downloaded once (the glove-wiki-gigaword archive, with all
#: its sizes, is 862 MB)
name: glove-wiki-gigaword-300
#: a local file to read instead of downloading: text, gzipped text, or the release's zip archive
path: null
#: in addition to the training words, a saved model keeps this many of the first (most common) words
#: of the vector file
keep_words: 100000
#: the address that the archives are downloaded from
mirror: https://nlp.stanford.edu/data
