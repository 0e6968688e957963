# textsweep reports each job itself, so Hydra's launchers log only warnings.
# hydra.verbose=true shows more.
version: 1
handlers:
  console:
    class: logging.StreamHandler
    stream: ext://sys.stderr
root:
  level: WARNING
  handlers: [console]
disable_existing_loggers: false
