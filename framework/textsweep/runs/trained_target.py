"""One of several targets once it is trained: its run, its data, its model and its predictions."""

from dataclasses import dataclass, replace
from functools import cached_property

from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import load_predictor
from textsweep.data.corpus import Split, joined, places
from textsweep.records import layout
from textsweep.records.answers import in_order_of_rows, read_answers
from textsweep.records.prediction_tables import read_columns
from textsweep.records.result import RunResult
from textsweep.runs.loading import Data
from textsweep.targets.predictions import Predictions

RowKey = tuple[str, ...]  # a row's file, line and position, which are the same for every target


@dataclass(frozen=True)
class TrainedTarget:
    """A target whose own run or sweep has ended.

    Attributes:
        column: The target's column.
        run: The record of its run, or of its sweep's best job.
        data: The rows that have a label for it.
    """

    column: str
    run: RunResult
    data: Data

    @cached_property
    def model(self) -> Predictor:
        """The run's saved model."""
        return load_predictor(self.run.folder, str(self.run.config["device"]))

    @cached_property
    def train_and_dev(self) -> Split:
        """The rows of the training and validation splits, including any off-topic ones."""
        return joined([self.data.with_off_topic.train, self.data.with_off_topic.dev])

    @cached_property
    def held_out(self) -> Predictions:
        """The run's predictions for its held-out rows."""
        return self._stored(layout.HELD_OUT, layout.HELD_OUT_ANSWERS, self.train_and_dev)

    @cached_property
    def test(self) -> Predictions:
        """The run's predictions for its test rows, in the order of those rows."""
        return self._stored(layout.PREDICTIONS, layout.ANSWERS, self.data.with_off_topic.test)

    def _stored(self, table_name: str, answers_name: str, candidates: Split) -> Predictions:
        """Return the predictions that the run has saved, with the rows that they were made for."""
        table = read_columns(self.run.folder / table_name)
        position_of = {key: position for position, key in enumerate(row_keys(candidates))}
        stored_keys = zip(table["file"], table["line"], table["row"], strict=True)
        rows = candidates.take(map(position_of.__getitem__, stored_keys))
        predictions = in_order_of_rows(read_answers(self.run.folder / answers_name), rows)
        if abstention := self.model.abstention:
            threshold, by_level = abstention.threshold, abstention.level_thresholds
            predictions = replace(
                predictions, least_confidence=threshold, level_thresholds=by_level
            )
        return replace(predictions, rows=rows)


def row_keys(rows: Split) -> list[RowKey]:
    """Return a key for each row, spelt as a run's tables spell where the row came from."""
    return [tuple("" if part is None else str(part) for part in at[:3]) for at in places(rows)]
