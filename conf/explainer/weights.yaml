defaults:
  - /schema/explainer/weights@_here_
  - _self_

weights:
  sample: 2000 # for a model that hashes: training texts whose features are named
  words: 200 # for each class, in weights.csv
