defaults:
  - /schema/model/svm@_here_
  - _self_

C: 1.0 # higher fits the training data more closely; null chooses it by validation within train
max_iterations: 2000 # of the solver
scaled: false # scale each word by how much it tells of a class; with several labels, it always is
