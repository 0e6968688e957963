"""Gives one of several targets its part of the split that all of them share."""

from collections import defaultdict
from dataclasses import replace

from textsweep.data.corpus import SPLIT_WORDS, Corpus, Split, joined, places
from textsweep.data.duplicates import normalised_text
from textsweep.system.errors import UserError

_ROW_KEY = "row key"  # a slice column, so that it follows its row into any split


def rows_to_split(corpus: Corpus) -> Corpus:
    """Return `corpus.all_targets`, with a key on each row that `on_shared_split` finds it by."""
    assert corpus.all_targets
    return corpus.all_targets.with_splits(
        {
            name: replace(split, slices={_ROW_KEY: _row_keys(name, split)})
            for name, split in corpus.all_targets.splits.items()
        }
    )


def on_shared_split(corpus: Corpus, shared: Corpus) -> Corpus:
    """Move each of a target's labelled rows to the split that the row has in `shared`.

    Args:
        corpus: One target's rows, as they were read.
        shared: The result of `rows_to_split`, once it is split. A row that it lacks is left out.

    Raises:
        UserError: If a split would have no labelled row.
    """
    split_of_row = {
        key: name for name, split in shared.splits.items() for key in split.slices[_ROW_KEY]
    }
    parts = defaultdict(list)
    for given_name, split in corpus.splits.items():
        destinations = list(map(split_of_row.get, _row_keys(given_name, split)))
        for name in filter(destinations.__contains__, SPLIT_WORDS):
            parts[name].append(split.take(i for i, to in enumerate(destinations) if to == name))
    for name, word in SPLIT_WORDS.items():
        if name not in parts:
            raise UserError(
                f"No row of the {word} split has a label for this target. Label more rows, or "
                "remove the column from dataset.target_columns."
            )
    # A row without this target's label may be held out for another target.
    held_out = set(map(normalised_text, [*shared.dev.texts, *shared.test.texts]))
    pool = [text for text in corpus.pool if normalised_text(text) not in held_out]
    splits = {name: joined(pieces) if pieces[1:] else pieces[0] for name, pieces in parts.items()}
    return replace(corpus.with_splits(splits), pool=pool, all_targets=None)


def _row_keys(split_name: str, split: Split) -> list[str]:
    return [f"{split_name} {place[:3]}" for place in places(split)]
