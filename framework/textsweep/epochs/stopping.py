"""The epochs so far: which is the best, and whether to stop."""

from dataclasses import dataclass, field


@dataclass
class History:
    metric: str  # the dev score that the best epoch is chosen by; ties go by dev loss
    most_epochs: int
    patience: int | None
    keep_last: bool  # in a refit, where dev is part of train and cannot tell the best epoch
    epochs: list[dict[str, float]] = field(default_factory=list)  # each one's metrics

    @property
    def best_epoch(self) -> int:
        """Counted from 1."""
        if self.keep_last:
            return len(self.epochs)
        ranks = [(epoch.get(f"dev_{self.metric}", 0), -epoch["dev_loss"]) for epoch in self.epochs]
        return 1 + ranks.index(max(ranks))

    @property
    def finished(self) -> bool:
        done = len(self.epochs)
        if done >= self.most_epochs:
            return True
        if self.keep_last or self.patience is None or not done:
            return False
        # A falling loss is progress too: early on, a rare class's score can stand at zero.
        losses = [epoch["dev_loss"] for epoch in self.epochs]
        lowest_loss = 1 + losses.index(min(losses))
        return done - max(self.best_epoch, lowest_loss) >= self.patience
