# For a sweep from Python. With no root logger, Hydra leaves the caller's logging unchanged.
version: 1
root: null
