defaults:
  - /schema/model/transformer@_here_
  - _self_

#: the pretrained encoder, as a name on the Hugging Face Hub or a folder; the default is for English
name: intfloat/e5-small-v2
#: the maximum number of tokens that are read at once, or the encoder's own limit if that is lower;
#: longer training texts are truncated
max_tokens: 128

#: the maximum number of epochs, of which the one with the best validation score is kept; null means
#: 2, or up to 20 if there are few rows
epochs: null
#: stop after this many epochs without a better validation score or loss; null never stops early
patience: 3
#: the number of texts in a batch; texts of similar length are batched together
batch_size: 32
#: the peak learning rate; null means 0.0001, or less for an encoder with more than 384 hidden
#: dimensions
learning_rate: null
#: the share of the training steps in which the learning rate rises; it then falls linearly to zero
warmup: 0.1
#: the weight decay of the AdamW optimizer
weight_decay: 0.01
#: keep the token embeddings fixed during training, which is faster
freeze_embedding: true
#: train in 16 bits on CUDA, and on a CPU that supports bfloat16
mixed_precision: true
#: train only this many of the encoder's top layers, which is much faster; null trains all layers
layers: null
#: keep only this many of the encoder's first layers, for a faster and smaller model; null keeps all
#: layers
depth: null
