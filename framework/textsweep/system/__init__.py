"""What any command needs of the machine: errors, safe writes, signals, devices, the terminal."""
