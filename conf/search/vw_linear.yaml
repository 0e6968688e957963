overrides:
  - model.learning_rate=tag(log,interval(0.05,10))
  - model.ngrams=1,2,3
  - model.l2=tag(log,interval(1e-10,1e-5))
  - model.loss=logistic,hinge
