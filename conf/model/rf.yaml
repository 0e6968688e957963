defaults:
  - /schema/model/rf@_here_
  - _self_

trees: 200 # more are steadier, and slower
criterion: gini # or entropy
max_depth: null # null grows until the leaves are pure
