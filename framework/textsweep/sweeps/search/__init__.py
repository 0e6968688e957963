"""The search of `experiment=auto`, which tries candidates in turn and finishes the best."""
