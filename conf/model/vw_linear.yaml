defaults:
  - /schema/model/vw_linear@_here_
  - _self_

ngrams: 2 # the longest run of the text's words that is a feature
cased: true # add the words that have capitals as they are written, in a namespace of their own
affixes: [5] # lengths in bytes, up to 7: [5,-3] adds each word's first five and last three
fields: null # the context fields to use, each a namespace; null is all or none, as dev prefers
interactions: [] # products of namespaces, such as [text*left]
bits: null # 2^bits weights of 16 bytes in training; null is 22, or 24 for over eight classes
loss: logistic # or hinge
passes: 30 # at most; the best on dev is kept
patience: 3 # stop after this many passes without a lower dev loss
learning_rate: 0.5 # VW adapts it to each feature
l1: 0 # regularisation that zeroes weights
l2: 0 # regularisation that shrinks them
export_dir: null # a folder to write the examples to, in VW's format, with VW's arguments
