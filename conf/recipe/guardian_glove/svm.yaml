model:
  C: 1.0
imbalance:
  balanced: true
