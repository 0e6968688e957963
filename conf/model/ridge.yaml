defaults:
  - /schema/model/ridge@_here_
  - _self_

#: the L2 penalty on the weights, like scikit-learn's alpha; null chooses it by validation within
#: the training rows
penalty: null
