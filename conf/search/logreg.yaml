overrides:
  - model.C=tag(log,interval(0.1,1000))
