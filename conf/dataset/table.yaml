defaults:
  - /schema/dataset/table@_here_
  - _self_

path: ??? # a table, a labelling tool's export, fastText's lines or a folder; or a list of them
dev_path: null # null: drawn from path
test_path: null # null: drawn from path
classes: null # a list of the classes' names; with them, rows need no labels
classes_path: null # instead, a table of names and descriptions, a JSON object, or lines of name: description
pool_path: null # more texts, without labels; or a list of such files
pool_rows: 5000 # the most unlabelled texts that are used, drawn at random
text_column: null # a name, a number from 0 if there is no header, or a list; null finds one
label_column: null # a name or number, or a list of columns that hold 0 and 1, or names; null finds it
feature_columns: null # a list of columns of numbers and categories that the model may use beside the text
slice_columns: null # a list of columns to score by, such as [department]; the model does not see them
target: null # classes, ordered or number; null is classes, unless the labels are plainly numbers
order: null # the grades from low to high, such as [low,medium,high], unless they are numbers
multilabel: auto # whether a text may have several labels, or none: true, false or auto
label_separator: null # what joins several labels in one cell; null finds it
unlabelled: null # a list of labels that mean "not labelled", such as [-1]; those rows are left out
blank_means_none: false # with several labels, true says that no label applies to a blank cell, however many there are
keep_outliers: false # true says that a label such as 99 on a scale from 1 to 5 is real, and no code for "no answer"
decimal_mark: null # point or comma, for a column that does not show what 1.359 means; null finds it
unit_rates: null # what to multiply each unit by where a column mixes them, such as [$=1,€=1.1] or [%=0.01]
clean_markup: true # reduce HTML and mail to their text, in training and in prediction
merge_labels: auto # whether Billing, billing and **billing**, or 1 and 1.0, are one class; auto stops if their texts differ
typed_labels: false # labels that Parquet or JSON holds as numbers or booleans are predicted as such
weight_column: null # how much each example counts in training
group_column: null # rows of one group (a product, an author) stay in one split
id_column: null # your name for each row, which goes into every table that names one
time_column: null # split by time: the latest rows are test, and those before them dev
day_first: null # whether 01/02/2024 is in February; null goes by the other dates
sheet: null # of a workbook; null finds it
encoding: null # null finds it
separator: null # between columns, such as @ or tab; null finds a comma, semicolon, tab or bar
quote: null # the character around a text, or none; null finds it
escape: null # the character before a quote within a text; null finds a backslash
