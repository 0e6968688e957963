defaults:
  - /schema/dataset/table@_here_
  - _self_

path: ??? # CSV, TSV, Excel, JSON Lines, Parquet, fastText's lines, or a folder of class folders
dev_path: null # null: drawn from path
test_path: null # null: drawn from path
text_column: null # a name, or a number from 0 in a file with no header; null finds it
label_column: null # likewise
weight_column: null # how much each example counts in training
group_column: null # rows of one group (a product, an author) stay in one split
sheet: null # of a workbook; null finds it
encoding: null # null reads UTF-8, UTF-16 and Windows-1252
