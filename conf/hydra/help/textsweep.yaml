app_name: textsweep
header: ""
footer: ""
template: |
  textsweep: text classification experiments, composed by Hydra and tracked in MLflow.

  Start without labels
    textsweep discover TEXTS [-k N] [-o FOLDER]    find the classes in unlabelled texts
    textsweep label TEXTS [--classes FILE]         label texts in the browser, or with an LLM
  Train
    textsweep experiment=auto dataset.path=my.csv  find the best model for your file
    textsweep dataset=table dataset.path=my.csv    train one model on your file
    textsweep -m model=svm,logreg,rf               compare several models on the demo reviews
  Use a model
    textsweep predict MODEL INPUT [-o OUT.csv]     label new texts
    textsweep shares MODEL INPUT [--by week]       estimate each class's share of new texts
    textsweep export MODEL -o FOLDER               export a model for deployment, without torch
    textsweep serve MODEL                          serve predictions over HTTP
  Check and improve a model
    textsweep explain MODEL INPUT [-o OUT.html]    show why texts get their labels
    textsweep evaluate MODEL FILE [-o FOLDER]      score a model on new labelled rows
    textsweep compare OLD NEW [--on FILE]          test which differences are significant
    textsweep suggest MODEL POOL [-n 50]           pick the rows most worth labelling
  Browse runs and plugins
    textsweep ui                                   open your runs in MLflow
    textsweep upload FOLDER                        send a finished run to an MLflow store
    textsweep plugins [NAME]                       list the plugins, or one plugin's options

  For a command's own options, add --help after its name, as in: textsweep predict --help
  --force lets a command overwrite files that textsweep did not write, or that were edited since.
  --dry-run shows the paid calls that training with model=llm would make, and then stops.
  --dry-run shows the paid calls that model=llm would make, and sends nothing.
  --plugin FILE loads the plugins in a Python file, and works with any command.
  --hydra-help lists Hydra's own flags, such as --cfg and --config-dir.

  Training uses the config below. Override any value with key=value. Each dataset, embedder,
  model and explainer is a plugin with its own options. To see those, choose the plugin, as in:
  textsweep model=rf --help

  $CONFIG
