"""A linear model trained by Vowpal Wabbit itself, from a file and its cache."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Documents, Inputs, Training, UserError, output_path
from textsweep_plugins.models import VwOptions
from textsweep_plugins.models.vw import engine, features
from textsweep_plugins.models.vw.arguments import check_header, labels_of, training_arguments
from textsweep_plugins.models.vw.engine import EXAMPLES, MODEL
from textsweep_plugins.models.vw.examples import Format, as_written

Scores = NDArray[np.float64]
Kept = TypeVar("Kept")

_DENSE_BITS = 22  # past this, prediction keeps only the weights in use, not the whole table


@dataclass
class VwLinear:
    """`model=vw_linear`: a Vowpal Wabbit (VW) model, with the settings that define its features."""

    file: bytes  # the contents of VW's model file
    classes: int
    cased: bool
    fields: Sequence[str]
    ngrams: int
    affixes: Sequence[int]
    bits: int

    @classmethod
    def fit(cls, options: VwOptions, data: Training, context: Context) -> Self:
        """Train the model, choosing on dev whether to use any optional context fields."""
        choices = _field_choices(options, data.train.documents)
        if len(choices) > 1:
            selection_data = _without_dev(data) if data.epochs else data
            candidates = [
                cls._train(options, Format(options.cased, f), selection_data) for f in choices
            ]
            best = max(
                candidates, key=lambda t: data.judge(t[0].scores(data.dev)).get(data.metric, 0)
            )
            choices, used = [list(best[0].fields)], "with" if best[0].fields else "without"
            context.note(
                f"The model has a better validation score {used} the context fields, so it is "
                f"trained {used} them."
            )
            if not data.epochs:
                return _report_fit(*best, options, data, context)
        trained = cls._train(options, Format(options.cased, choices[0]), data)
        return _report_fit(*trained, options, data, context)

    @classmethod
    def _train(
        cls, options: VwOptions, example_format: Format, data: Training
    ) -> tuple[Self, list[str], str, int]:
        """Run VW once. Return the model, VW's arguments, its examples, and the passes it made."""
        classes, parts = len(data.labels), [data.train] if data.epochs else [data.train, data.dev]
        bits = options.bits or (22 if classes <= 8 else 24)
        examples = "".join(
            example_format.lines(part.documents, labels_of(part, classes)) for part in parts
        )
        arguments = training_arguments(options, example_format, bits, data)
        with engine.scratch({EXAMPLES: examples}) as folder:
            _, report = engine.run_in_subprocess(arguments, folder)
            file = (folder / MODEL).read_bytes()
        passes = re.search(r"passes used = (\d+)", report)
        model = cls(
            file,
            classes,
            example_format.cased,
            example_format.fields,
            options.ngrams,
            options.affixes,
            bits,
        )
        return model, arguments, examples, int(passes[1]) if passes else 1

    def scores(self, inputs: Inputs) -> Scores:
        """Return the raw scores, (texts, classes)."""
        with engine.scratch(self._files(inputs.documents)) as folder:
            # Ask for raw predictions with -r, because those of -p are clipped.
            engine.run_in_process([*self._prediction_arguments(folder), "-r", str(folder / "raw")])
            raw = re.sub(r"\d+:", "", (folder / "raw").read_text()).split()
        return self._by_class(np.array(raw, float).reshape(len(inputs.documents), self._outputs))

    def named_weights(self, documents: Documents) -> tuple[list[str], Scores]:
        """Return the names of these documents' features, and their weights for each class."""
        with engine.scratch(self._files(documents)) as folder:
            engine.run_in_subprocess(
                [*self._prediction_arguments(folder), "--invert_hash", "names"], folder
            )
            dump = (folder / "names").read_text(encoding="utf-8", errors="replace")
        by_name = features.parse_inverted_weights(dump, self._outputs)
        weights = np.array(list(by_name.values())).reshape(len(by_name), self._outputs)
        return list(map(features.readable, by_name)), self._by_class(weights)

    def token_terms(self, documents: Documents) -> list[Scores]:
        """Return, for each document, what each of its words adds to each class's score."""
        with engine.scratch(self._files(documents)) as folder:
            audit = features.parse_audit(
                engine.run_in_subprocess([*self._prediction_arguments(folder), "--audit"], folder)[
                    0
                ]
            )
        return [
            self._by_class(
                features.token_terms(
                    words, written, list(islice(audit, self._outputs)), self.ngrams, self.affixes
                )
            )
            for words, written in zip(documents.words, as_written(documents), strict=True)
        ]

    def save(self, folder: Path) -> None:
        """Write VW's model file and the feature settings to `folder`."""
        description = {name: value for name, value in vars(self).items() if name != "file"}
        description["bytes"] = len(self.file)
        engine.write(folder, {MODEL: self.file, "features.json": json.dumps(description)})

    def export(self, folder: Path, int8: bool) -> list[str]:
        """Save the model, and return the packages that the export requires."""
        self.save(folder)
        return ["vowpalwabbit"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote, and refuse a truncated file or one with unexpected arguments."""
        file, description = (folder / MODEL).read_bytes(), (folder / "features.json").read_bytes()
        values = json.loads(description)
        if values.pop("bytes") != len(file):  # VW would read a truncated file without an error
            raise ValueError(f"{MODEL} is incomplete")
        check_header(file)
        return cls(file, **values)

    @property
    def _outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    def _by_class(self, outputs: Scores) -> Scores:
        # Half to each of two classes, so that their softmax is the sigmoid of VW's score.
        return outputs * [-0.5, 0.5] if self.classes == 2 else outputs

    def _files(self, documents: Documents) -> dict[str, str | bytes]:
        return {MODEL: self.file, EXAMPLES: Format(self.cased, self.fields).lines(documents)}

    def _prediction_arguments(self, folder: Path) -> list[str]:
        """Return the arguments that make VW predict on the examples in `folder`."""
        sparse = ["--sparse_weights"] if self.bits > _DENSE_BITS and self.classes == 2 else []
        return ["-t", "-i", str(folder / MODEL), "-d", str(folder / EXAMPLES), "--quiet", *sparse]


def _field_choices(options: VwOptions, train: Documents) -> list[list[str]]:
    """Return the sets of context fields to try."""
    if options.fields is None:
        # If the text alone determines the label, the context fields only invite overfitting.
        optional = bool(train.fields) and not options.interactions
        return [[], sorted(train.fields)] if optional else [sorted(train.fields)]
    fields = sorted(set(options.fields))
    if unknown := [name for name in fields if name not in train.fields]:
        raise UserError(
            f"model.fields names '{unknown[0]}', but the data's context fields are: "
            f"{', '.join(train.fields) or 'none'}. Try model.fields=null"
        )
    return [fields]


def _without_dev(data: Training) -> Training:
    """Remove dev's rows from train. A refit includes them, which would favour memorising."""

    def keys(documents: Documents) -> list[tuple[str, ...]]:
        return list(zip(documents.texts, *documents.fields.values(), strict=True))

    dev_keys = set(keys(data.dev.documents))
    rows = (row for row, key in enumerate(keys(data.train.documents)) if key not in dev_keys)
    return replace(data, train=data.train.take(rows), epochs=None)


def _report_fit(
    model: Kept,
    arguments: list[str],
    examples: str,
    passes: int,
    options: VwOptions,
    data: Training,
    context: Context,
) -> Kept:
    """Log the number of passes, export VW's inputs if that was asked for, and return `model`."""
    if options.export_dir and data.final:
        _export(Path(options.export_dir).expanduser(), examples, arguments, context)
    context.metrics["model/passes"] = passes
    stopped_early = not data.epochs and passes < options.passes
    context.epoch_kept(max(1, passes - options.patience) if stopped_early else passes)
    return model


def _export(folder: Path, examples: str, arguments: Sequence[str], context: Context) -> None:
    """Write the examples and arguments with which a user can repeat the training in VW itself."""
    for name, content in {EXAMPLES: examples, "arguments.txt": "\n".join(arguments) + "\n"}.items():
        with output_path(folder / name) as draft:
            draft.write_bytes(content.encode(errors="replace"))
    context.note(
        "To train this model in Vowpal Wabbit itself, run `python -m vowpalwabbit $(cat "
        f"arguments.txt)` in {folder}."
    )
