"""Operating-system utilities: errors, safe writes, signals, devices and the terminal."""
