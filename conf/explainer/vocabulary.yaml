defaults:
  - /schema/explainer/vocabulary@_here_
  - _self_

vocabulary:
  #: the minimum number of times that a word must occur in the corpus
  min_count: 1
  #: with a pretrained network or embedder=union, score only this many of the most common words;
  #: null takes from 500 to 3,000, by the size of the data
  sample: null
  #: the maximum number of rows of vocabulary.csv, shared among the classes; each class keeps its
  #: most typical words
  max_rows: 200000
  #: the number of words nearest to the decision boundary that vocabulary_boundary.csv lists
  boundary_words: 100
