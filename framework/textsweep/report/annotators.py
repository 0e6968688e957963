"""What a run shows of `dataset.vote_columns`: a table of annotators, and a file of labels."""

from pathlib import Path

from textsweep.data.corpus import Place, places
from textsweep.data.spelling import distinct_names
from textsweep.data.writing import write_table
from textsweep.records.layout import COMBINED_LABELS
from textsweep.report.tables import TextTable, number
from textsweep.splits.combined_labels import CombinedLabels
from textsweep.system.errors import listing


def annotators_sheet(combined: CombinedLabels | None) -> TextTable:
    """Return the table of the annotators, the most reliable first. It is empty without votes."""
    sheet = TextTable(["annotator", "votes", "estimated accuracy", "agrees most with", "agreement"])
    if combined is None:
        return sheet
    for annotator in sorted(combined.annotators, key=lambda entry: -(entry.accuracy or 0)):
        shared = f" (one vote with {listing(annotator.partners, 3)})" if annotator.partners else ""
        sheet.rows.append(
            [
                annotator.name + shared,
                f"{annotator.votes:,}",
                number(annotator.accuracy),
                annotator.closest,
                number(annotator.agreement),
            ]
        )
    agreement = "Too few rows have two votes to measure the annotators' agreement."
    if combined.alpha is not None:
        agreement = (
            f"The annotators' agreement (Krippendorff's alpha) is {combined.alpha:.3f}, where 0 is "
            "chance and 0.8 or more is usually called reliable."
        )
    sheet.caption = (
        f"{agreement} Their accuracy is estimated from how they agree on the training and "
        "validation rows (Dawid-Skene). Annotators who make the same mistakes, as language models "
        f"often do, look more accurate than they are. The file {COMBINED_LABELS} has each row's "
        "label and its confidence."
    )
    return sheet


def write_combined_labels(combined: CombinedLabels | None, folder: Path) -> None:
    """Write each row's combined label, confidence and votes, the least confident row first."""
    if combined is None:
        return
    rows = [
        (round(confidence, 4), text, label, name, votes, place)
        for name, split in combined.splits.items()
        for confidence, text, label, votes, place in zip(
            combined.confidences[name],
            split.texts,
            split.labels,
            split.votes or (),
            places(split),
            strict=True,
        )
    ]
    place_columns = Place._fields[: 4 if any(s.ids for s in combined.splits.values()) else 3]
    annotators = [annotator.name for annotator in combined.annotators]
    write_table(
        folder / COMBINED_LABELS,
        distinct_names(["text", "label", "confidence", "split", *place_columns, *annotators]),
        (
            (text, label, confidence, name, *place[: len(place_columns)], *votes)
            for confidence, text, label, name, votes, place in sorted(rows, key=lambda row: row[:5])
        ),
    )
