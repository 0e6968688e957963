model:
  trees: 100
  criterion: entropy
  max_depth: 15
