defaults:
  - /schema/dataset/amazon@_here_
  - _self_

#: the product category of the 1995-2013 release, which is downloaded once (Gourmet_Foods is 31 MB)
category: Gourmet_Foods
#: a local file to read instead of downloading a category: "key: value" blocks, the Kaggle CSV or
#: JSON Lines
path: null
#: a file of validation reviews; null draws them from the training reviews
dev_path: null
#: a file of test reviews; null draws them from the main file
test_path: null
#: the star ratings that form the classes; [[1,2],[4,5]] merges ratings into two classes, and
#: [1,2,3,4,5] makes five
stars: [1, 5]
#: classes treats the ratings as unordered classes; ordered treats them as ordered grades, and uses
#: all five unless you change `stars`
target: classes
#: draw the same number of reviews from each class
balanced: true
#: the number of training reviews, including those held out for validation; null takes all that are
#: not test reviews
train_size: null
#: the number of test reviews; null takes a quarter of `train_size`, or the share `split.test` if
#: `train_size` is null too
test_size: null
#: if the file has too few reviews, reduce `train_size` and `test_size` in proportion instead of
#: stopping
allow_fewer: false
#: the random seed for drawing the reviews
seed: 0
#: the file's character encoding; null detects UTF-8, UTF-16 and Windows-1252
encoding: null
#: the address that the categories are downloaded from
mirror: https://archive.org/download/amazon-reviews-1995-2013
