defaults:
  - schema/host
  - _self_
  - dataset: demo
  - embedder: auto # before model: Hydra resolves from the bottom up, and auto reads the model
  - model: logreg
  - explainer: auto
  - candidate: null # the entries of experiment=auto
  - experiment: null
  - sweep: null
  # An experiment's values for one plugin stand apart, so that it still composes with another.
  - optional recipe@dataset: ${experiment}/${dataset}
  - optional recipe@embedder: ${experiment}/${embedder}
  - optional recipe@_global_: ${experiment}/${model}
  - override hydra/help: textsweep
  - override hydra/hydra_logging: textsweep
  - override hydra/job_logging: textsweep

seed: 0 # training randomness; the splits have their own
device: auto # auto, cpu, cuda or mps, for the plugins that can use a GPU
metric: auto # the dev score that picks an epoch and a sweep's winner: accuracy, an F1, mae or cost
costs: null # a table of label, predicted and cost; the model then answers with the least expected cost
folds: null # cross-validate on train and dev in this many folds; auto does if there are few rows
refit: false # fit the final model on train and dev together
sample: null # use only this many rows of train and dev, drawn at random; test stays whole
learning_curve: true # also train a quick model on less of the data, for the report
resume: false # reuse a finished run with the same settings and data, or a killed one's epochs
budget: null # the seconds that a sweep may take; jobs that do not fit are skipped
ensemble: false # end a sweep with a job that blends its best models
teacher: null # the overrides of a slower model, whose answers on the pool this one learns too
cache_dir: null # downloads, stages and checkpoints; null is your user cache folder
cache_gb: 10 # the most that cached stages and sentence vectors may take; 0 caches none

split:
  dev: 0.1 # a share of the main file, if the dataset has no dev split
  test: 0.2 # likewise
  seed: 0 # which rows are drawn, and the folds
  near_copies: true # keep near-copies in one split; false keeps only exact copies together
  keep: null # the folder of an earlier run, whose test rows stay test though the file has changed
  max_rows: null # of a larger main file, use a random sample; auto is as many as the budget allows

text:
  lowercase: true # of tokens; a sentence model reads the text as given
  punctuation: "!?" # the marks that count as words
  remove_stop_words: false # the English list holds "not"

imbalance:
  balanced: false # weigh examples so that every class counts the same; auto does if imbalanced
  positive: null # of two classes, the one that precision and recall are about; null is the rarer
  negative_weight: 1.0 # how much an example of the other class counts in training
  tune_threshold: auto # true moves the threshold to the best F1 on dev; auto tunes it when the metric is F1
  min_precision: null # instead, move it as low as still assures this precision

abstain:
  precision: null # answer only where this share of the answers is right, such as 0.95
  label: null # the label that marks off-topic texts; it is not learnt, and answering one is wrong

limit: # on the model as exported; a sweep's winner is the best within them
  ms: null # the median time for one text on one core
  megabytes: null # the size of its folder

explain:
  texts: 200 # the most test texts that are shaded and scored for faithfulness
  leaders_only: false # in a sweep, explain a job only if it is the best on dev so far

only_if:
  rows: 0 # a sweep skips the job if train has fewer texts
  words: 0 # or if they have fewer words on average

plan:
  enabled: false # a sweep searches among its jobs, and chooses their encoders
  encoders: null # the hub names or folders that it chooses among; null is its own list
  finish: finalists # which trials are refitted, saved, tested and reported: finalists or all

guess: # what a search expects of a candidate until it has measured it
  error: 1.0 # as a multiple of the baseline's; with an encoder, of that encoder's alone
  spread: 0.4 # how far off the log of that may be
  rows_a_class: 0 # with fewer, it is expected to do worse
  cost: 10.0 # of its fits, as a multiple of the baseline's
  folds: null # the most that it can afford
  encoder: null # the node whose `name` and `max_tokens` the search sets
  side_by_side: false # it may set that node's `beside` too
  together: false # or it takes them all side by side at once, or as many as there is time for
  pool: false # it reads the unlabelled texts too
  training: 0.0 # if the encoder is trained, the cost of a pass as a multiple of reading
  rows_seen: 0 # and the rows in all its passes, from which the search sets `epochs`
  distilled: null # the node whose `name` the search sets to its smallest encoder, to be distilled
  depths: [] # under a limit, the numbers of layers that it may cut the encoder to

tracking:
  uri: null # null is MLFLOW_TRACKING_URI, or else mlflow.db in the current folder
  experiment: textsweep # the MLflow experiment's name
  texts: null # true sends the store every table, and false no text; null keeps training texts off a server

hydra:
  job:
    name: textsweep
    chdir: false
  # With microseconds: Hydra's own names collide when two commands start within a second.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
