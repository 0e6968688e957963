model:
  ngrams: 1
  affixes: []
  fields: null
  bits: 27
  loss: logistic
  passes: 100
  learning_rate: 0.5
