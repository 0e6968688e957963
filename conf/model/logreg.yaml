defaults:
  - /schema/model/logreg@_here_
  - _self_

#: the inverse regularisation strength, so a higher value fits the training data more closely; null
#: chooses it by validation within the training rows
C: 10.0
#: the maximum number of iterations of the solver
max_iterations: 200
#: scale each word feature by how informative it is about the class, as NBSVM does; multi-label data
#: is always scaled
scaled: false
