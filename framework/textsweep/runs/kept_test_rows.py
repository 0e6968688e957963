"""The `split.keep` option: an earlier run's test rows stay in test as the data changes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from textsweep.data.corpus import Corpus, Split, joined, names_in
from textsweep.data.duplicates import normalised_text
from textsweep.data.row_ids import stable_ids, texts_by_id
from textsweep.data.units import Families, unit_keys
from textsweep.records.layout import BEST, PREDICTIONS
from textsweep.settings import SplitOptions
from textsweep.splits.splitting import shuffled_units
from textsweep.system.errors import UserError, listing
from textsweep.targets.kinds import target_of
from textsweep.text.cleaning import clean_texts

KeptRows = Mapping[str, list[str]]  # the earlier run's table of test predictions, by column


def kept_table(run: str) -> Path:
    """Return the table of test predictions, given its path or its run's or sweep's folder."""
    folder = Path(run).expanduser()
    candidates = [folder / PREDICTIONS, folder / BEST / PREDICTIONS, folder]
    if (path := next(filter(Path.is_file, candidates), None)) is None:
        raise UserError(f"split.keep={run} must name the folder of a finished run or sweep.")
    return path


def kept_row_positions(kept: KeptRows | None, pool: Split) -> list[int]:
    """Return the positions in `pool` of the earlier run's test rows, matched by text or id."""
    if kept is None:
        return []
    # A run that did not clean HTML or mail has kept its texts as they were written.
    kept_texts = set(map(normalised_text, [*kept["text"], *clean_texts(kept["text"])]))
    pool_ids = pool.ids or [""] * len(pool)
    kept_ids = stable_ids(texts_by_id(kept["id"], kept["text"]), texts_by_id(pool_ids, pool.texts))
    return [
        row
        for row, text in enumerate(pool.texts)
        if normalised_text(text) in kept_texts or pool_ids[row] in kept_ids
    ]


def with_kept_test(
    corpus: Corpus,
    kept: KeptRows,
    families: Families,
    options: SplitOptions,
    note: Callable[[str], None],
) -> Corpus:
    """Move the earlier run's test rows from train to test.

    A row is matched by its id or its text. Its new copies and the rest of its group move with it.

    Raises:
        UserError: If the dataset has its own test split, or if no row or every row would move.
    """
    if corpus.test:
        raise UserError(
            "split.keep chooses the test rows, but the dataset has its own test split. Remove "
            "split.keep."
        )
    pool, known = corpus.train, kept_row_positions(kept, corpus.train)
    keys = unit_keys(pool, families)
    test_units = {keys[row] for row in known}
    test = [row for row, key in enumerate(keys) if key in test_units]
    if not 0 < len(test) < len(pool):
        raise UserError(
            f"{'Every' if test else 'No'} row of this data is among the test rows of the run that "
            "split.keep names. Name a run that was trained on an earlier version of the same file."
        )
    note(
        f"The test split keeps the {len(kept['text']):,} test rows of the run in split.keep. They "
        f"match {len(known):,} rows of this data. Another {len(test) - len(known):,} rows join the "
        "test split as duplicates of those rows, or as members of their groups."
    )
    train = pool.take(row for row, key in enumerate(keys) if key not in test_units)
    return _with_new_classes(
        replace(corpus, train=train, test=pool.take(test)), families, options, note
    )


def _with_new_classes(
    corpus: Corpus, families: Families, options: SplitOptions, note: Callable[[str], None]
) -> Corpus:
    """Draw test rows, as a first run would, for the classes that the kept rows lack."""
    target, train = target_of(corpus), corpus.train
    new_classes = target.space.counts(train).keys() - target.space.counts(corpus.test).keys()
    has_new_class = [not new_classes.isdisjoint(names_in(label)) for label in train.labels]
    bundles = [
        unit
        for unit in shuffled_units(train, options.seed, families)
        if any(has_new_class[row] for row in unit)
    ]
    if not bundles:
        return corpus
    drawn = set(
        target.space.draw(train.labels, bundles, {"test": options.test, "dev": options.dev})["test"]
    )
    if drawn:
        note(
            f"The test split also gets {len(drawn):,} rows from classes that the kept rows lack: "
            f"{listing(sorted(new_classes))}."
        )
    rest = train.take(row for row in range(len(train)) if row not in drawn)
    return replace(corpus, train=rest, test=joined([corpus.test, train.take(sorted(drawn))]))
