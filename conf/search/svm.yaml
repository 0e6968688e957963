overrides:
  - model.C=tag(log,interval(0.01,100))
