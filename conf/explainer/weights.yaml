defaults:
  - /schema/explainer/weights@_here_
  - _self_

weights:
  #: for a model that hashes its features, such as vw_linear, the number of training texts from
  #: which the features' names are recovered
  sample: 2000
  #: the number of features for each class in weights.csv
  words: 200
