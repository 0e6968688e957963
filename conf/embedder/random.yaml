defaults:
  - /schema/embedder/random@_here_
  - _self_

dimensions: 100 # of a vector
