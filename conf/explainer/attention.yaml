defaults:
  - /schema/explainer/attention@_here_
  - _self_

attention:
  sample: 2000 # training texts that the most attended words are found in
  words: 200 # for each class, in attention.csv
