defaults:
  - /schema/explainer/vocabulary@_here_
  - _self_

vocabulary:
  #: the minimum number of times that a word must occur in the corpus
  min_count: 1
  #: the number of most frequent words to score when scoring every word would be slow (with a
  #: pretrained network or embedder=union); null chooses between 500 and 3,000, more for a larger
  #: corpus
  sample: null
  #: the maximum number of rows of vocabulary.csv, shared among the classes; each class keeps its
  #: most typical words
  max_rows: 200000
  #: the number of words nearest to the decision boundary that vocabulary_boundary.csv lists
  boundary_words: 100
