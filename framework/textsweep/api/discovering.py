"""`textsweep.discover`: finds classes in unlabelled texts, for both the command and Python."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from textsweep.api.models import Model, open_model
from textsweep.api.reading_options import file_flags
from textsweep.classifier.input_columns import as_documents, find_column_positions
from textsweep.classifier.new_texts import FileFlags
from textsweep.classifier.predictor import Predictor
from textsweep.data.frames import Frame
from textsweep.data.reading.table import Row, Table
from textsweep.data.table_options import listed_names
from textsweep.data.unlabelled_table import UnlabelledTable, read_unlabelled_table
from textsweep.system.errors import UserError
from textsweep.system.quoting import override_value
from textsweep.system.randomness import preserving_random_state
from textsweep.system.terminal import progress, say
from textsweep.text.documents import Documents

if TYPE_CHECKING:
    from textsweep.report.commands import NextStep
    from textsweep.report.discovery_report import DiscoveredClasses


@dataclass(frozen=True, repr=False)
class Discovery:
    """The result of `textsweep.discover`.

    Attributes:
        classes: A DataFrame with the columns `label`, `description` and `size`, with the largest
            class first. `auto` takes it as `classes`.
        labels: The class of each text, or None for a text that is in no class.
    """

    classes: Any
    labels: list[str | None]

    def __repr__(self) -> str:
        return f"<Discovery of {len(self.classes):,} classes in {len(self.labels):,} texts>"


class DiscoveryOptions(NamedTuple):
    """The options of a search for classes. `discover` documents them.

    Attributes:
        command: The command or call, as the report shows it.
    """

    k: int | None
    encoders: Sequence[str]
    device: str
    output: Path | None
    force: bool
    command: str


def discover(
    data: Any,
    k: int | None = None,
    *,
    model: Model | None = None,
    output: str | os.PathLike[str] | None = None,
    text_column: str | Sequence[str] = (),
    encoder: str | Sequence[str] = (),
    tracking_uri: str | None = None,
    device: str = "auto",
    force: bool = False,
) -> Discovery:
    """Find classes in unlabelled texts, by clustering their embeddings.

    Args:
        data: A file, a list of texts or a table.
        k: The number of classes. By default it is chosen from the data, and a text that fits no
            class is left unassigned.
        model: Anything that `load` takes, or a Classifier. Only classes that this model does not
            know are then found.
        output: A folder for classes.csv, assignments.csv and the report.
        text_column: The column or columns of texts, if the table has several.
        encoder: One or more sentence-transformers models. By default they are chosen for the
            language and the amount of text.
        tracking_uri: The MLflow store in which to look up `model`.
        device: The device to embed the texts on.
        force: Replace files in `output` that textsweep did not write, or that have changed since.

    Returns:
        The classes, and the class of each text.

    Raises:
        UserError: If the data cannot be read or has too few texts, or if the extra `sentence` is
            not installed.

    Example:
        >>> discovery = textsweep.discover("tickets.csv")
        >>> textsweep.auto("tickets.csv", classes=discovery.classes)
    """
    import pandas as pd

    from textsweep.report.discovery_report import CLASS_COLUMNS

    folder = Path(output).expanduser() if output else None
    encoders = listed_names(encoder)
    options = DiscoveryOptions(k, encoders, device, folder, force, "textsweep.discover(...)")
    source = Path(data) if isinstance(data, str | os.PathLike) else Frame(data, "The table")
    with preserving_random_state():
        predictor = None if model is None else open_model(model, tracking_uri, device)
        result = discover_and_report(
            source, file_flags(text_column, (), (), {}), predictor, options
        )
    return Discovery(pd.DataFrame(result.class_rows, columns=CLASS_COLUMNS), result.labels)


def discover_and_report(
    data: Path | Frame, flags: FileFlags, predictor: Predictor | None, options: DiscoveryOptions
) -> "DiscoveredClasses":
    """Find the classes, print them, and write them to any output folder."""
    from textsweep.analyses.discovery.discovering import discover_classes
    from textsweep.api.embedding import embedding_with, encoders_for
    from textsweep.api.reporting import check_output
    from textsweep.records.layout import DISCOVERY
    from textsweep.report.discovery_report import print_discovery, write_discovery

    if options.k is not None and options.k < (least := 1 if predictor else 2):
        raise UserError(f"The number of classes must be {least} or more, but it is {options.k}.")
    if predictor:
        predictor.target.require("texts", "discover needs a model that labels whole texts.")
        predictor.target.require_classes("Finding new classes")
        if predictor.source.is_pair:
            raise UserError(
                "discover groups single texts by topic, but this model compares pairs of texts. "
                "Leave out the model."
            )
    check_output(DISCOVERY, options.output, [data], options.force)
    text_columns = flags.text_columns
    if predictor and not text_columns and len(predictor.text_columns) > 1:
        text_columns = predictor.text_columns
    table = read_unlabelled_table(
        data, text_columns, say, encoding=flags.encoding, sheet=flags.sheet, dialect=flags.dialect
    )
    known = (predictor, _as_the_model_reads(table, predictor, flags)) if predictor else None
    encoders = options.encoders or encoders_for(table.texts)
    with embedding_with(encoders, options.device) as embed, progress("Finding classes"):
        result = discover_classes(
            table.texts, embed, options.k, known, with_map=bool(options.output)
        )
    print_discovery(result)
    if options.output:
        steps = _next_steps(result, data, flags, options)
        with DISCOVERY.ledger(options.output).replacing(
            DISCOVERY.names, force=options.force
        ) as draft:
            write_discovery(result, steps, options.command, draft, say)
        say(f"Wrote {options.output / 'report.html'}, classes.csv and assignments.csv")
    return result


def _as_the_model_reads(
    table: UnlabelledTable, predictor: Predictor, flags: FileFlags
) -> Documents:
    rows = Table(table.path, table.columns, [Row(0, cells) for cells in table.cells])
    text_columns = [table.columns[position] for position in table.text_columns]
    places = find_column_positions(rows, predictor, text_columns)
    return as_documents(predictor, places, rows.column, flags.numbers)


def _next_steps(
    result: "DiscoveredClasses", data: Path | Frame, flags: FileFlags, options: DiscoveryOptions
) -> list["NextStep"]:
    """Return the commands that use the classes. They need a file, and a whole list of classes."""
    from textsweep.records.layout import DISCOVERED
    from textsweep.report.commands import NextStep, command

    is_whole_list = len(result.classes) > 1 and not result.are_new_to_a_model
    if isinstance(data, Frame) or not data.exists() or not options.output or not is_whole_list:
        return []
    texts, classes = data.absolute(), options.output.absolute() / DISCOVERED
    label_arguments: list[object] = [texts, "--classes", classes, "-o", "labels.csv"]
    overrides = [f"dataset.path={override_value(texts)}"]
    overrides.append(f"dataset.classes_path={override_value(classes)}")
    for name, value in (("encoding", flags.encoding), ("sheet", flags.sheet)):
        if value:
            label_arguments += [f"--{name}", value]
            overrides.append(f"dataset.{name}={override_value(value)}")
    for name in flags.text_columns:
        label_arguments += ["--text-column", name]
    if flags.text_columns:
        overrides.append(f"dataset.text_column={override_value(flags.text_columns)}")
    for name in options.encoders:
        label_arguments += ["--encoder", name]
    if options.encoders:
        overrides.append(f"plan.encoders={override_value(options.encoders)}")
    return [
        NextStep(
            "To label texts with these classes in the browser:", command("label", *label_arguments)
        ),
        NextStep(
            "To train a model at once, from the names and descriptions alone:",
            command("experiment=auto", *overrides),
        ),
    ]
