# textsweep prints its own messages, so its logger writes to the file alone.
version: 1
formatters:
  timed:
    format: "%(asctime)s %(name)s %(levelname)s %(message)s"
handlers:
  console:
    class: logging.StreamHandler
    stream: ext://sys.stderr
  file:
    class: logging.FileHandler
    formatter: timed
    encoding: utf-8
    filename: ${hydra.runtime.output_dir}/textsweep.log
root:
  level: WARNING
  handlers: [console, file]
loggers:
  textsweep:
    level: INFO
    handlers: [file]
    propagate: false
disable_existing_loggers: false
