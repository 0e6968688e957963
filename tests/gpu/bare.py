"""Stand-ins for what the host gives a model, since a bare GPU machine cannot import the host."""

from contextlib import contextmanager
from types import SimpleNamespace


class Context:
    def __init__(self, device):
        self.device, self.seed, self.threads = device, 0, 1
        self.metrics, self.epochs, self.notes = {}, [], []

    @contextmanager
    def progress(self, description, total=None):
        yield lambda amount: None

    def note(self, message):
        self.notes.append(message)

    def epoch_ended(self, epoch, metrics):
        self.epochs.append(metrics)

    def epoch_kept(self, epoch):
        self.kept = epoch


def training(train, checkpoint=None):
    return SimpleNamespace(
        train=train, judge=lambda scores: {}, metric="accuracy", checkpoint=checkpoint, epochs=None
    )
