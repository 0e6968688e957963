"""Early stopping: which epoch so far is the best, and whether to stop."""

from dataclasses import dataclass, field


@dataclass
class EpochHistory:
    """The metrics of the epochs so far, and the rule for stopping.

    Attributes:
        metric: The dev metric that chooses the best epoch. Ties are broken by dev loss.
        most_epochs: The maximum number of epochs.
        patience: How many epochs without progress to allow, or None never to stop early.
        keep_last: Whether the last epoch counts as the best. This is for a refit, which trains on
            the dev rows and so cannot choose an epoch by them.
        epochs: The metrics of each epoch.
    """

    metric: str
    most_epochs: int
    patience: int | None
    keep_last: bool
    epochs: list[dict[str, float]] = field(default_factory=list)

    @property
    def best_epoch(self) -> int:
        """The number of the best epoch so far, counted from 1."""
        if self.keep_last:
            return len(self.epochs)
        ranks = [(epoch.get(f"dev_{self.metric}", 0), -epoch["dev_loss"]) for epoch in self.epochs]
        return 1 + ranks.index(max(ranks))

    @property
    def finished(self) -> bool:
        """Whether training should stop, at the maximum number of epochs or for lack of progress."""
        epochs_done = len(self.epochs)
        if epochs_done >= self.most_epochs:
            return True
        if self.keep_last or self.patience is None or not epochs_done:
            return False
        # A falling loss is progress too: early on, a rare class's score can stand at zero.
        losses = [epoch["dev_loss"] for epoch in self.epochs]
        lowest_loss_epoch = 1 + losses.index(min(losses))
        return epochs_done - max(self.best_epoch, lowest_loss_epoch) >= self.patience
