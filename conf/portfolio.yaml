# What the plan of experiment=auto knows about the files in candidate/. It is not composed by Hydra.
baseline: words # runs first, and stands in if no other job finishes in time
quick: [characters] # next after the best encoder
late: [vw] # they seldom win, and add to an ensemble

frozen: # a linear model on an encoder's vectors; the most promising first
  alone: encoder # the one that encoders are compared with
  few_classes: [encoder_light, encoder, encoder_heavy]
  many_classes: [encoder, encoder_heavy, encoder_light]
  name_key: embedder.sentence.name
  tokens_key: embedder.sentence.max_tokens

fine_tuned:
  candidate: fine_tuned
  name_key: model.name
  tokens_key: model.max_tokens
  epochs_key: model.epochs

from_scratch:
  candidate: han
  epochs: 8 # about as many as it makes before it stops
  epochs_key: model.epochs

# `weights` are the millions that each token passes through, which is what an encoder costs.
encoders:
  - name: intfloat/e5-small-v2
    weights: 21
    larger: {name: intfloat/e5-base-v2, weights: 85}
  - name: sentence-transformers/all-MiniLM-L6-v2
    weights: 11
    most_tokens: 256
    larger: {name: sentence-transformers/all-mpnet-base-v2, weights: 85, most_tokens: 384}
  - name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    weights: 21
    most_tokens: 128
    multilingual: true
