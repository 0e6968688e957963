app_name: textsweep
header: ""
footer: ""
template: |
  textsweep: text classification experiments, composed by Hydra and tracked in MLflow.

    textsweep                                      train on the demo reviews
    textsweep dataset=table dataset.path=my.csv    train on your own file
    textsweep -m model=svm,logreg,rf               sweep, and compare the jobs
    textsweep predict MODEL INPUT [-o OUT.csv]     label new texts
    textsweep ui                                   open your runs in MLflow
    textsweep plugins                              list datasets, embedders, models, explainers

  Any value below can be overridden as key=value. To see another plugin's options, choose it:
  textsweep model=rf --help. Hydra's flags (--cfg, --config-dir, ...) are under --hydra-help.

  $CONFIG
