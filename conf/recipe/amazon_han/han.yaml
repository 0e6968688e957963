model:
  vocabulary_size: 6000
  max_sentences: 15
  max_words: 50
  hidden_size: 100
  attention_size: 100
  dropout: 0
  epochs: 20
  patience: null
  batch_size: 50
  batch_by_length: true
  optimizer: sgd
  learning_rate: 0.8
  l2: 1e-10
  clip: null
  word_dropout: 0
  averaging: 0
