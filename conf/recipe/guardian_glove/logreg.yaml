model:
  C: 1.0
