overrides:
  - model.learning_rate=tag(log,interval(0.0005,0.008))
  - model.dropout=interval(0,0.6)
  - model.word_dropout=interval(0,0.3)
  - model.hidden_size=50,100,150
