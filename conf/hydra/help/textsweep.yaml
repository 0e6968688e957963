app_name: textsweep
header: ""
footer: ""
template: |
  textsweep: text classification experiments, composed by Hydra and tracked in MLflow.

  Train
    textsweep experiment=auto dataset.path=my.csv  find the best model for your file
    textsweep dataset=table dataset.path=my.csv    train one model on it
    textsweep -m model=svm,logreg,rf               sweep, on the demo reviews
  Use a model
    textsweep predict MODEL INPUT [-o OUT.csv]     label new texts
    textsweep shares MODEL INPUT [--by week]       estimate each class's share of them
    textsweep export MODEL -o FOLDER               write a model that installs itself
    textsweep serve MODEL                          answer over HTTP
  Check and improve it
    textsweep explain MODEL INPUT [-o OUT.html]    show why texts get their labels
    textsweep evaluate MODEL FILE [-o FOLDER]      score it on new labelled rows
    textsweep compare OLD NEW [--on FILE]          test which differences are real
    textsweep suggest MODEL POOL [-n 50]           pick the rows most worth labelling
  Look around
    textsweep ui                                   open your runs in MLflow
    textsweep upload FOLDER                        send a run to an MLflow store that lacks it
    textsweep plugins [NAME]                       list the plugins, or one's options

  Any value below can be overridden as key=value. To see another plugin's options, choose it:
  textsweep model=rf --help. Hydra's flags (--cfg, --config-dir, ...) are under --hydra-help.
  --force lets a command replace files that textsweep did not write, or that have changed since.
  --plugin FILE gives any command the plugins in a Python file.

  $CONFIG
