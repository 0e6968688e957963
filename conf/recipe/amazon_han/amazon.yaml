stars: [1, 5]
balanced: true
train_size: 10000
test_size: 10000
allow_fewer: true
