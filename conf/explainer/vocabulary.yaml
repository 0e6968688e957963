defaults:
  - /schema/explainer/vocabulary@_here_
  - _self_

vocabulary:
  min_count: 1 # the fewest times that a word must occur in the corpus
  sample: null # with a pretrained network or a union, score only this many of the commonest words; null is 500 to 3,000, by the size of the data
  max_rows: 200000 # of vocabulary.csv, shared among the classes; the most typical are kept
  boundary_words: 100 # rows of vocabulary_boundary.csv
