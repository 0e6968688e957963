defaults:
  - /schema/model/han@_here_
  - _self_

#: the maximum number of words in the vocabulary. Words that occur at least twice in the training
#: texts come first, by frequency; any remaining places go to the embedder's other words, whose
#: vectors are not trained
vocabulary_size: 100000
#: the maximum number of sentences that are read of a text; a note says how much is truncated
max_sentences: 40
#: the maximum number of words that are read of a sentence; a note says how much is truncated
max_words: 80
#: keep the embedder's word vectors fixed during training
freeze_embedding: false
#: the number of GRU units in each direction, for words and for sentences
hidden_size: 100
#: the number of dimensions of the attention's context vectors
attention_size: 100
#: the dropout rate on word, sentence and document vectors
dropout: 0.3

#: the maximum number of epochs; the epoch with the best validation score is kept
epochs: 30
#: stop after this many epochs without a better validation score or loss; null never stops early
patience: 3
#: the number of documents in a batch
batch_size: 50
#: put documents with a similar number of sentences in the same batch
batch_by_length: false
#: the optimizer: adam or sgd
optimizer: adam
#: the optimizer's learning rate
learning_rate: 0.002
#: the strength of L2 regularisation: the sum of the squared weights is multiplied by this and added
#: to the loss
l2: 1e-10
#: the maximum norm of the gradient; null does not clip it
clip: 5.0
#: the share of training words that are replaced with the unknown word
word_dropout: 0.1
#: the decay at each step of an exponential moving average of the weights, which is then the model
#: that is scored and kept; 0 turns averaging off
averaging: 0.99
#: train in mixed precision on CUDA; other devices ignore this option
mixed_precision: false
