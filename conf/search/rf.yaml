overrides:
  - model.trees=range(100,600,100)
  - model.criterion=gini,entropy
  - model.max_depth=tag(log,int(interval(8,512)))
