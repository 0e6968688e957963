dimensions: 100
skip_gram: true
window: 5
min_count: 3
epochs: 5
