app_name: textsweep
header: ""
footer: ""
template: |
  textsweep: text classification experiments, composed by Hydra and tracked in MLflow.

    textsweep                                      train on the demo reviews
    textsweep dataset=table dataset.path=my.csv    train on your own file
    textsweep experiment=auto dataset.path=my.csv  find the best model for it
    textsweep -m model=svm,logreg,rf               sweep, and compare the jobs
    textsweep predict MODEL INPUT [-o OUT.csv]     label new texts
    textsweep explain MODEL INPUT [-o OUT.html]    show why they get their labels
    textsweep evaluate MODEL FILE [-o FOLDER]      score a model on new labelled rows
    textsweep suggest MODEL POOL [-n 50]           pick the rows most worth labelling
    textsweep export MODEL -o FOLDER [--int8]      write a model that needs no torch
    textsweep compare [RUN_OR_SWEEP ...]           test which differences are real
    textsweep upload FOLDER                        send a run to an MLflow store that lacks it
    textsweep ui                                   open your runs in MLflow
    textsweep plugins [NAME]                       list the plugins, or one's options

  Any value below can be overridden as key=value. To see another plugin's options, choose it:
  textsweep model=rf --help. Hydra's flags (--cfg, --config-dir, ...) are under --hydra-help.
  --force lets a command replace files that textsweep did not write, or that have changed since.

  $CONFIG
