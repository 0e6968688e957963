defaults:
  - /schema/model/ridge@_here_
  - _self_

penalty: null # on the squared weights, as scikit-learn's alpha; null chooses it by validation within train
