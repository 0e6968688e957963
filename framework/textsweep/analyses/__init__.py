"""What saved models tell of new data: `compare --on` and `shares`."""
