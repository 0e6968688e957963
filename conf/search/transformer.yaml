overrides:
  - model.learning_rate=tag(log,interval(0.00001,0.0003))
  - model.batch_size=choice(16,32)
