defaults:
  - /schema/explainer/attention@_here_
  - _self_

attention:
  texts: 50 # test texts on the page, drawn at random
  sample: 2000 # training texts that the most attended words are found in
  words: 200 # for each class, in attention.csv
