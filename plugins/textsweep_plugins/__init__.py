"""The built-in plugins. They use only the public names of `textsweep`, as any other would."""
