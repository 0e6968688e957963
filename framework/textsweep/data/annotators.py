"""The column `labelled_by`, which says whether a person or a model gave a row its label."""

from collections import Counter
from collections.abc import Callable

from textsweep.data.columns import LABELLED_BY
from textsweep.data.corpus import Corpus, Split
from textsweep.data.duplicates import normalised_text
from textsweep.data.reading.table import Table
from textsweep.data.spelling import plain_name
from textsweep.system.errors import counted, listing

PERSON = "person"
MODEL_PREFIX = "model:"  # followed by the model's name


def model_named_in(cell: str) -> str:
    """Return the model that a cell of `labelled_by` names, or "" if it names none."""
    cell = cell.strip()
    if not cell.lower().startswith(MODEL_PREFIX):
        return ""
    return cell[len(MODEL_PREFIX) :].strip() or "a model"


def annotators_in(table: Table) -> list[str] | None:
    """Return the value of `Split.annotators` for a table, or None if no model labelled a row."""
    names = list(map(plain_name, table.columns))
    if plain_name(LABELLED_BY) not in names:
        return None
    models = list(map(model_named_in, table.column(names.index(plain_name(LABELLED_BY)))))
    return models if any(models) else None


def model_labels_in(rows: Split) -> Counter[str]:
    """Return how many of the rows each model labelled."""
    return Counter(filter(None, rows.annotators or ()))


def annotating_models(rows: Split) -> str:
    """Return the names of the models that labelled any of these rows, for a sentence, or ""."""
    return listing(sorted(model_labels_in(rows)), 3, 80)


def agreement_warning(rows: Split, noun: str) -> str:
    """Return why scores on these rows are not accuracy, or "" if people labelled them all.

    Args:
        rows: The rows that are scored.
        noun: What to call them, such as "test rows".
    """
    counts = model_labels_in(rows)
    if not counts:
        return ""
    models = annotating_models(rows)
    share = "All" if counts.total() == len(rows) else f"{counts.total():,} of the"
    return (
        f"{share} {len(rows):,} {noun} were labelled by {models}, so their scores measure "
        f"agreement with {models}, which makes mistakes too. To measure how often the answers are "
        "correct, score rows that a person has labelled."
    )


def votes_warning(rows: Split, noun: str) -> str:
    """Return what scores on these rows measure if their labels came from votes, or else ""."""
    if not (count := sum(map(bool, rows.votes or ()))):
        return ""
    share = "all" if count == len(rows) else f"{count:,} of the"
    return (
        f"The labels of {share} {len(rows):,} {noun} were combined from annotators' votes, so the "
        "scores measure agreement with the combined labels, some of which are wrong. To measure "
        "how often the answers are correct, score rows whose true labels are known."
    )


def without_overruled_rows(corpus: Corpus, note: Callable[[str], None]) -> Corpus:
    """Remove each model-labelled row whose text a person has also labelled, in the same split."""
    splits, removed = {}, 0
    for name, split in corpus.splits.items():
        if not split.annotators:
            continue
        rows = list(zip(map(normalised_text, split.texts), split.annotators, strict=True))
        checked_texts = {text for text, model in rows if not model}
        splits[name] = split.take(
            row for row, (text, model) in enumerate(rows) if not (model and text in checked_texts)
        )
        removed += len(split) - len(splits[name])
    if removed:
        note(
            f"Left out {counted(removed, 'model-labelled row')}, because a person has labelled "
            "the same text."
        )
    return corpus.with_splits(splits)
