defaults:
  - /schema/model/transformer@_here_
  - _self_

name: intfloat/e5-small-v2 # on the Hugging Face hub, or a folder; this one is for English
max_tokens: 128 # of a text, or the encoder's own limit if that is lower; the rest is not read

epochs: null # at most; the best on dev is kept. null is 2, or up to 20 for few rows
patience: 3 # stop after this many epochs without a better dev score or loss; null never does
batch_size: 32 # texts of about one length
learning_rate: null # at its peak; null is 0.0001, or less for an encoder over 384 wide
warmup: 0.1 # the share of the steps in which the rate rises; it then falls to zero
weight_decay: 0.01 # of AdamW
freeze_embedding: true # keep the token embeddings as they are, which is quicker
mixed_precision: true # train in 16 bits on CUDA, and on a CPU that has bfloat16
layers: null # train only so many of the upper layers, which is much quicker; null is all
depth: null # keep only this many of the encoder's first layers, for a quicker and smaller model
