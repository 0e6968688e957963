defaults:
  - /schema/model/han@_here_
  - _self_

vocabulary_size: 100000 # train's commonest words, then the embedder's others, which stay frozen
max_sentences: 40 # of a text; the rest is cut, and counted in a note
max_words: 80 # of a sentence; likewise
freeze_embedding: false # keep the embedder's vectors as they are
hidden_size: 100 # GRU units each way, for words and for sentences
attention_size: 100 # the length of the context vectors
dropout: 0.3 # on word, sentence and document vectors

epochs: 30 # at most; the best on dev is kept
patience: 3 # stop after this many epochs without a better dev score or loss; null never does
batch_size: 50 # documents
batch_by_length: false # make each batch of documents with about as many sentences
optimizer: adam # or sgd
learning_rate: 0.002 # of the optimizer
l2: 1e-10 # times the squared weights, added to the loss
clip: 5.0 # the longest gradient; null is no limit
word_dropout: 0.1 # the share of training words read as unknown
averaging: 0.99 # score and keep a moving average of the weights, with this decay a step; 0 is off
mixed_precision: false # on CUDA; other devices ignore it
