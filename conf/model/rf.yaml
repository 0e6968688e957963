defaults:
  - /schema/model/rf@_here_
  - _self_

#: the number of trees; more trees give more stable predictions, and are slower
trees: 200
#: the measure by which the trees choose their splits: gini or entropy
criterion: gini
#: the maximum depth of a tree; null grows each tree until its leaves are pure
max_depth: null
