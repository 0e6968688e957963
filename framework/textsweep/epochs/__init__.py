"""The epoch loop that networks share: early stopping, checkpoints, progress and GPU figures.

It imports nothing but torch and numpy, so a network's tests run on a bare GPU machine.
"""

from textsweep.epochs.loop import train_epochs
from textsweep.epochs.seeding import seeded

__all__ = ["seeded", "train_epochs"]
