defaults:
  - /schema/dataset/amazon@_here_
  - _self_

category: Gourmet_Foods # of the 1995-2013 release, downloaded once (this one is 31 MB)
path: null # a local file instead: "key: value" blocks, the Kaggle CSV or JSON Lines
dev_path: null # null: drawn from train
test_path: null # null: drawn from the main file
stars: [1, 5] # the classes; [[1,2],[4,5]] joins stars, and [1,2,3,4,5] makes five
target: classes # or ordered: all five stars in their order, unless `stars` joins some
balanced: true # as many reviews from each class
train_size: null # dev included; null is all that test leaves
test_size: null # null is a quarter of train_size, or without one, split.test
allow_fewer: false # shrink both sizes to what the file has, instead of stopping
seed: 0 # which reviews are drawn
encoding: null # null reads UTF-8, UTF-16 and Windows-1252
mirror: https://archive.org/download/amazon-reviews-1995-2013 # where the categories are
