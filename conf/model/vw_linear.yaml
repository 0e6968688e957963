defaults:
  - /schema/model/vw_linear@_here_
  - _self_

#: the maximum number of the text's words in an n-gram feature
ngrams: 2
#: give each word that contains a capital letter a second feature that keeps its case, so that the
#: model can tell "US" from "us"
cased: true
#: the lengths of prefix and suffix features, in bytes and up to 7: [5,-3] adds each word's first
#: five and last three bytes
affixes: [5]
#: the context fields to use, each as a namespace; null uses all of them or none, whichever has the
#: better validation score
fields: null
#: namespaces whose features are crossed, such as [text*left]
interactions: []
#: the size of the feature hash: training holds 2^bits weights of 16 bytes; null means 22, or 24 for
#: more than eight classes
bits: null
#: the classification loss: logistic or hinge
loss: logistic
#: the maximum number of passes over the data; the pass with the lowest validation loss is kept
passes: 30
#: stop after this many passes without a lower validation loss
patience: 3
#: the base learning rate, which Vowpal Wabbit adapts to each feature
learning_rate: 0.5
#: the strength of L1 regularisation, which sets some weights to zero
l1: 0
#: the strength of L2 regularisation, which shrinks the weights
l2: 0
#: a folder in which to write the examples in Vowpal Wabbit's format, with the arguments that train
#: on them
export_dir: null
