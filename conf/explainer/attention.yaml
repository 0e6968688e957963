defaults:
  - /schema/explainer/attention@_here_
  - _self_

attention:
  #: the number of training texts in which the most attended words are found
  sample: 2000
  #: the number of words for each class in attention.csv
  words: 200
