"""`split.keep`: the test rows of an earlier run stay test, through new labels and added rows."""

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

KeptRows = Mapping[str, list[str]]  # the columns of that run's predictions


def kept_table(run: str) -> Path:
    folder = Path(run).expanduser()
    places = [folder / PREDICTIONS, folder / BEST / PREDICTIONS, folder]
    if (path := next(filter(Path.is_file, places), None)) is None:
        raise UserError(f"split.keep={run} must name the folder of a finished run or sweep.")
    return path


def rows_among(kept: KeptRows | None, pool: Split) -> list[int]:
    if kept is None:
        return []
    # A run that did not clean HTML or mail has kept its texts as they were written.
    texts = set(map(normalised_text, [*kept["text"], *clean_texts(kept["text"])]))
    own_ids = pool.ids or [""] * len(pool)
    ids = stable_ids(texts_by_id(kept["id"], kept["text"]), texts_by_id(own_ids, pool.texts))
    return [
        at
        for at, text in enumerate(pool.texts)
        if normalised_text(text) in texts or own_ids[at] in ids
    ]


def with_kept_test(
    corpus: Corpus,
    kept: KeptRows,
    families: Families,
    options: SplitOptions,
    note: Callable[[str], None],
) -> Corpus:
    """A row is known by its id or its text. New copies of one, and its group, go with it."""
    if corpus.test:
        raise UserError(
            "split.keep chooses the test rows, and the dataset has its own. Leave it out."
        )
    pool, found = corpus.train, rows_among(kept, corpus.train)
    keys = unit_keys(pool, families)
    taken = {keys[at] for at in found}
    test = [at for at, key in enumerate(keys) if key in taken]
    if not 0 < len(test) < len(pool):
        raise UserError(
            f"{'Every' if test else 'No'} row of this data is among the test rows of split.keep. "
            "Name a run on an earlier version of the same file."
        )
    note(
        f"Test keeps the rows of split.keep: {len(found):,} rows here match its "
        f"{len(kept['text']):,}, and {len(test) - len(found):,} more are their copies or of their "
        "groups."
    )
    train = pool.take(at for at, key in enumerate(keys) if key not in taken)
    return _with_new_classes(
        replace(corpus, train=train, test=pool.take(test)), families, options, note
    )


def _with_new_classes(
    corpus: Corpus, families: Families, options: SplitOptions, note: Callable[[str], None]
) -> Corpus:
    """A class that the kept rows lack gets test rows of its own, drawn as in a first run."""
    target, train = target_of(corpus), corpus.train
    new = target.space.counts(train).keys() - target.space.counts(corpus.test).keys()
    has_new = [not new.isdisjoint(names_in(label)) for label in train.labels]
    bundles = [
        own for own in shuffled_units(train, options.seed, families) if any(has_new[r] for r in own)
    ]
    if not bundles:
        return corpus
    drawn = set(
        target.space.draw(train.labels, bundles, {"test": options.test, "dev": options.dev})["test"]
    )
    if drawn:
        note(
            f"Test also gets {len(drawn):,} rows of the classes that it lacked: "
            f"{listing(sorted(new))}."
        )
    rest = train.take(row for row in range(len(train)) if row not in drawn)
    return replace(corpus, train=rest, test=joined([corpus.test, train.take(sorted(drawn))]))
