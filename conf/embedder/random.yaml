defaults:
  - /schema/embedder/random@_here_
  - _self_

#: the number of dimensions of a word vector
dimensions: 100
