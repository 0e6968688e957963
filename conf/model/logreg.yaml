defaults:
  - /schema/model/logreg@_here_
  - _self_

C: 10.0 # higher fits the training data more closely; null chooses it by validation within train
max_iterations: 200 # of the solver
scaled: false # scale each word by how much it tells of a class; with several labels, it always is
