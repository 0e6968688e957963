model:
  ngrams: 1
  cased: false
  affixes: []
  fields: [left, right]
  bits: 27
  loss: logistic
  passes: 100
  learning_rate: 0.5
