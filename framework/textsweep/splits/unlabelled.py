"""Checks a corpus's named classes and its pool, and tells whether any rows can be held out."""

from dataclasses import replace
from itertools import accumulate

from textsweep.data.class_names import meaningless_labels
from textsweep.data.corpus import Corpus, label_counts
from textsweep.data.duplicates import normalised_text
from textsweep.data.reading.table import Note
from textsweep.system.errors import UserError, counted, listing
from textsweep.targets.kinds import target_of

FEWEST_TO_HOLD_OUT = 40  # with fewer rows, chance would decide which model wins
# Pool characters per second of a search's budget, so that the pool takes about a third of it.
_CHARACTERS_PER_SECOND = 1_200
_MAX_CHARACTERS_READ = 600  # how much of a text an encoder reads


def supports_class_names(corpus: Corpus) -> bool:
    """Return whether class names and unlabelled texts can be used for this corpus.

    They apply only to one unordered label per text, with no feature or context columns.
    """
    has_columns = any(split.features or split.fields for split in corpus.splits.values())
    target = target_of(corpus)
    has_plain_classes = target.space.is_single_choice and not target.space.is_ordered
    return has_plain_classes and not target.labels_words and not has_columns


def classes_without_examples(corpus: Corpus) -> list[str]:
    """Return the named classes that no row of train or dev has."""
    return sorted(corpus.classes.keys() - label_counts(corpus.train, corpus.dev).keys())


def check_names(corpus: Corpus, note: Note) -> None:
    """Refuse named classes that cannot be learnt, and report labels that are not among them."""
    if not corpus.classes:
        return
    if not supports_class_names(corpus):
        raise UserError(
            "Class names can be given only for data with one label per text, unordered classes, "
            "and no feature or context columns. Leave out dataset.classes and "
            "dataset.classes_path."
        )
    uninformative = set(meaningless_labels(target_of(corpus).labels))
    if unlearnable := [
        n for n in classes_without_examples(corpus) if n in uninformative and not corpus.classes[n]
    ]:
        raise UserError(
            "These classes have no labelled rows, and their names are codes that the model cannot "
            f"learn from: {listing(unlearnable)}. Use descriptive names, or describe each class "
            "in a table with the columns label and description, and pass that table as "
            "dataset.classes_path"
        )
    if extra_labels := sorted(
        label_counts(corpus.train, corpus.dev).keys() - corpus.classes.keys()
    ):
        note(
            "These labels are not among the named classes, and are learnt as additional classes: "
            f"{listing(extra_labels)}."
        )


def can_hold_out(corpus: Corpus) -> bool:
    """Return whether there are enough labelled rows to draw dev and test splits.

    This is always true without named classes. Otherwise only classes with at least three rows
    count, because a class needs three to be in every split.
    """
    counts = [n for n in label_counts(corpus.train, corpus.dev).values() if n >= 3]
    return not corpus.classes or (len(counts) > 1 and sum(counts) >= FEWEST_TO_HOLD_OUT)


def with_usable_pool(corpus: Corpus, budget: float | None, note: Note) -> Corpus:
    """Remove labelled texts from the unlabelled pool, and cut the pool to fit the budget.

    Above all, no text of the test split may stay in the pool. `budget` is in seconds.
    """
    if not corpus.pool:
        return corpus
    labelled = {normalised_text(text) for split in corpus.splits.values() for text in split.texts}
    pool = [text for text in corpus.pool if normalised_text(text) not in labelled]
    if copies := len(corpus.pool) - len(pool):
        duplicate = "duplicates a labelled row" if copies == 1 else "duplicate labelled rows"
        note(f"Left out {counted(copies, 'unlabelled text')} that {duplicate}.")
    if budget:
        cumulative_lengths = accumulate(min(len(text), _MAX_CHARACTERS_READ) for text in pool)
        if (
            count := sum(total <= budget * _CHARACTERS_PER_SECOND for total in cumulative_lengths)
        ) < len(pool):
            note(
                f"The time budget allows for only {count:,} of the {len(pool):,} unlabelled "
                "texts. To use more, raise budget."
            )
            pool = pool[:count]
    return replace(corpus, pool=pool)
