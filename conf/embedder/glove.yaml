defaults:
  - /schema/embedder/glove@_here_
  - _self_

name: glove-wiki-gigaword-300 # downloaded once (862 MB for all of its sizes)
path: null # a local file instead: text, gzipped or not, or the release's zip
keep_words: 100000 # besides the training words, a model keeps this many of the file's first
mirror: https://nlp.stanford.edu/data # where the archives are
