"""A model with several targets: one ordinary model for each, and any hierarchies among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NoReturn, Self, TypeVar, cast

import numpy as np

from textsweep.classifier.pipeline import Pipeline
from textsweep.classifier.predictor import Predictor, batches_of
from textsweep.data.corpus import Split
from textsweep.system.errors import UserError, listing, near_miss
from textsweep.system.quoting import command_line
from textsweep.targets.arrays import Flags, Matrix
from textsweep.targets.decision_rule import DecisionRule
from textsweep.targets.hierarchy import NO_SUBCLASS
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target
from textsweep.targets.target_hierarchy import TargetHierarchy
from textsweep.text.documents import Documents

T = TypeVar("T")
# A saved model has this in place of a plugin's name. No plugin's name has a capital letter.
MULTI_TARGET_NAME = "Targets"


@dataclass(frozen=True, kw_only=True)
class MultiTargetPredictor(Predictor):
    """The models of several targets, which read the same columns.

    It reads new texts as any `Predictor` does. Anything that needs its one `target` gets a
    `UserError` instead, which tells the user to choose a target.

    Attributes:
        members: Each target's own model, by the name of the target's column.
        hierarchies: The hierarchies among the targets. No target is in two of them.
    """

    members: Mapping[str, Predictor]
    hierarchies: Sequence[TargetHierarchy] = ()

    @classmethod
    def of(
        cls, members: Mapping[str, Predictor], hierarchies: Sequence[TargetHierarchy] = ()
    ) -> Self:
        """Put the targets' models together."""
        models = list(members.values())
        scorer = _AllPipelines(
            model_name=MULTI_TARGET_NAME,
            tokenizer=models[0].scorer.tokenizer,
            features=max((model.scorer.features for model in models), key=len),
            costly=any(model.scorer.costly for model in models),
            exported=models[0].scorer.exported,
            scorers=[model.scorer for model in models],
        )
        return cls(
            Target(cast(DecisionRule, _NoSingleRule(list(members)))),
            scorer,
            replace(models[0].source, label_columns=(), class_names=(), typed_labels=False),
            needs_int8=any(model.needs_int8 for model in models),
            is_calibrated=all(model.is_calibrated for model in models),
            members=members,
            hierarchies=hierarchies,
        )

    def predict_each(self, documents: Documents) -> dict[str, Predictions]:
        """Return each target's predictions."""
        # The members take turns at each batch, since a shared encoder remembers only the last one.
        batches = batches_of(documents) if len(documents) else [documents]
        by_batch = [
            [member.predict(retokenized(member, batch)) for member in self.members.values()]
            for batch in batches
        ]
        by_member = map(_concatenated, zip(*by_batch, strict=True))
        predictions = dict(zip(self.members, by_member, strict=True))
        for hierarchy in self.hierarchies:
            predictions |= hierarchy.decode(predictions)
        return predictions

    def probabilities(self, documents: Documents) -> Matrix:
        """Return the outputs of all the targets, side by side."""
        return np.hstack([each.outputs for each in self.predict_each(documents).values()])

    @cached_property
    def by_target(self) -> dict[str, Predictor]:
        """A model for each target, which answers just as this model does for that target."""
        models = dict(self.members)
        for hierarchy in self.hierarchies:
            levels = self.of({name: self.members[name] for name in hierarchy.columns}, [hierarchy])
            for column, member in levels.members.items():
                values = {field.name: getattr(member, field.name) for field in fields(member)}
                models[column] = HierarchyLevel(**values, levels=levels, column=column)
        return models

    def only(self, column: str) -> Predictor:
        """Return the model of one target, from `by_target`.

        Raises:
            UserError: If there is no such target.
        """
        if column not in self.members:
            raise UserError(
                f"The model has no target '{column}'. Its targets: {listing(self.members, 30)}."
                + near_miss(column, self.members, "")
            )
        return self.by_target[column]


@dataclass(frozen=True, kw_only=True)
class HierarchyLevel(Predictor):
    """The model of one target in a hierarchy. It consults the other levels for every answer.

    Attributes:
        levels: The models of all the levels.
        column: The target that it answers for.
    """

    levels: MultiTargetPredictor
    column: str

    def predict(self, documents: Documents) -> Predictions:
        return self.levels.predict_each(documents)[self.column]

    def probabilities(self, documents: Documents) -> Matrix:
        return self.predict(documents).outputs

    def answers(self, documents: Documents) -> Sequence[Prediction]:
        return self.predict(documents).predicted

    def best_guesses(self, rows: Split) -> Predictions:
        predictions = self.predict(self.levels.documents_of(rows))
        return replace(predictions, rows=rows, least_confidence=None, nearness=None)

    def learned_from(self, rows: Split) -> Flags | None:
        by_level = [level.learned_from(rows) for level in self.levels.members.values()]
        known = [flags for flags in by_level if flags is not None]
        return np.asarray(np.any(known, axis=0)) if known else None

    def typed(self, label: Prediction) -> Any:
        return None if label == NO_SUBCLASS else super().typed(label)


def each_target(predictor: Predictor) -> dict[str, Predictor]:
    """Return a model for each target, by its column. A model of one target has the key ""."""
    if isinstance(predictor, MultiTargetPredictor):
        return predictor.by_target
    return {"": predictor}


def side_by_side(columns_by_target: Mapping[str, Mapping[str, T]]) -> dict[str, T]:
    """Merge the targets' output columns, of which each target's first is `predicted`.

    Every `predicted_<target>` comes first. The other columns follow, with their target's name as a
    prefix, and with "_" added to any name that is already taken.
    """
    merged = {f"predicted_{name}": each["predicted"] for name, each in columns_by_target.items()}
    for target, columns in columns_by_target.items():
        for column, value in list(columns.items())[1:]:
            name = f"{target}_{column}"
            while name in merged:
                name += "_"
            merged[name] = value
    return merged


def choose_a_target_error(columns: Sequence[str]) -> UserError:
    """Return the error for something that is asked of all the targets, but works on only one."""
    return UserError(
        f"This model has several targets ({listing(columns, 30)}), and this works on one target at "
        f"a time. Add {command_line(['--target', columns[0]])}, or in Python use "
        f"textsweep.load(MODEL)[{columns[0]!r}]"
    )


@dataclass(frozen=True, kw_only=True)
class _AllPipelines(Pipeline):
    """Stands for the scorers of all the targets, to code that asks how a model reads texts."""

    scorers: Sequence[Pipeline]

    def pipelines(self) -> list[Pipeline]:
        return [pipeline for scorer in self.scorers for pipeline in scorer.pipelines()]


@dataclass(frozen=True)
class _NoSingleRule:
    """Takes the place of the decision rule of a model that has one rule for each target."""

    columns: Sequence[str]
    gives_answers = False  # every target's model gives scores

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # pickling and copying look for special methods
            raise AttributeError(name)
        raise choose_a_target_error(self.columns)


def retokenized(member: Predictor, documents: Documents) -> Documents:
    """Return the documents for one target's model: if possible the same object, with its tokens."""
    if member.scorer.tokenizer == documents.tokenizer:
        return documents
    return Documents(documents.texts, member.scorer.tokenizer, documents.fields)


def _concatenated(parts: Sequence[Predictions]) -> Predictions:
    """Join one model's predictions for several batches of new texts."""
    if len(parts) == 1:
        return parts[0]
    similarities = [part.nearness for part in parts if part.nearness is not None]
    return replace(
        parts[0],
        predicted=[answer for part in parts for answer in part.predicted],
        outputs=np.concatenate([part.outputs for part in parts]),
        nearness=np.concatenate(similarities) if similarities else None,
    )
