"""Picks the unlabelled rows most worth labelling: unsure, varied, and no copies of each other."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.new_texts import Batch
from textsweep.classifier.predictor import Predictor
from textsweep.data.duplicates import find_families, plain
from textsweep.data.fingerprints import Fingerprints, text_hashes
from textsweep.data.reading.table import Note, Row
from textsweep.data.spelling import distinct_names, plain_name
from textsweep.system.errors import UserError
from textsweep.text.documents import Documents

_CANDIDATES_A_PICK, _FEWEST_CANDIDATES = 10, 500  # the most unsure, which alone are kept
_CHECKED_AT_ONCE = 500
_SAMPLING = "sampling"
# Each batch, its position in the pool, and its rows that have a text and no label yet.
_NewRows = Iterator[tuple[Batch, int, list[int]]]


class Candidate(NamedTuple):
    doubt: float
    key: str  # equal for exact copies
    text: str
    position: int  # in the pool, from 0
    row: Row
    document: Documents  # with any other columns that the model reads


def suggest_rows(
    predictor: Predictor,
    batches: Iterable[Batch],
    count: int,
    note: Note,
    *,
    at_random: bool,
    test_texts: Sequence[str] = (),
) -> list[Candidate]:
    """Pick rows to label, the best first. The pool is streamed, and never held.

    `test_texts` are those of the model's run, for a model that has no record of them.
    """
    predictor.target.require("texts", "suggest is for a model that labels texts.")
    if count < 1:
        raise UserError(f"Cannot suggest {count} rows. Ask for one or more.")
    labelled = _labelled_texts(predictor, test_texts, note)
    new_rows = _new_rows(batches, labelled, note)
    if at_random:
        return _at_random(new_rows, labelled, count, note)
    most = max(_FEWEST_CANDIDATES, _CANDIDATES_A_PICK * count)
    candidates = _most_unsure(predictor, new_rows, labelled, most)
    picked = []
    if candidates:
        doubts = np.array([candidate.doubt for candidate in candidates])
        vectors = _vectors(predictor, [candidate.text for candidate in candidates])
        picked = [candidates[at] for at in pick_varied(doubts, vectors, count)]
    if len(picked) < count:
        note(f"The pool has only {len(picked):,} texts that are new and no copies of each other.")
    return picked


def to_fill_in(
    predictor: Predictor, columns: Sequence[str], picked: Sequence[Candidate], *, at_random: bool
) -> dict[str, list[str]]:
    """Return the columns to add: an empty label, the model's guesses, and `sampling`."""
    trained_names, labels = predictor.source.label_columns, predictor.target.labels
    names = [name for name in trained_names if not name.isdecimal()] or ["label"]
    added = {n: [""] * len(picked) for n in names if plain_name(n) not in map(plain_name, columns)}
    probabilities = predictor.probabilities(_documents_of(picked, predictor))
    ranks = np.argsort(-probabilities, axis=1, kind="stable")
    for place in range(min(3, len(labels)) if len(labels) > 1 else 0):
        added[f"guess_{place + 1}"] = [labels[ranks[row, place]] for row in range(len(picked))]
    distinct = distinct_names([*columns, *added])[len(columns) :]
    sampling = ["random" if at_random else "selected"] * len(picked)
    return dict(zip(distinct, added.values(), strict=True)) | {_SAMPLING: sampling}


def output_names(columns: Sequence[str]) -> list[str]:
    """Return the pool's column names, with any `sampling` renamed so that ours is the only one."""
    return [f"input_{name}" if plain_name(name) == _SAMPLING else name for name in columns]


def _documents_of(picked: Sequence[Candidate], predictor: Predictor) -> Documents:
    names = [*predictor.fields, *predictor.feature_columns]
    fields = {name: [row.document.fields[name][0] for row in picked] for name in names}
    return Documents([row.text for row in picked], predictor.scorer.tokenizer, fields)


def _at_random(
    new_rows: _NewRows, labelled: Sequence[Fingerprints], count: int, note: Note
) -> list[Candidate]:
    """A fair sample of the rows that have no label yet, with their copies."""
    draw, kept = np.random.default_rng(0), list[Candidate]()
    for batch, start, rows in new_rows:
        lots = draw.random(len(batch.rows))
        drawn = (_candidate(lots[row], batch, start, row) for row in sorted(rows, key=lots.item))
        first = islice(_without_near_copies(drawn, labelled), count)
        kept = sorted([*kept, *first], key=lambda one: one.doubt)[:count]
    if len(kept) < count:
        note(f"The pool has only {len(kept):,} texts that are new.")
    return kept


def _labelled_texts(
    predictor: Predictor, test_texts: Sequence[str], note: Note
) -> list[Fingerprints]:
    """Return the texts that were in the model's splits, as far as they are known."""
    seen = predictor.history.seen if predictor.history else None
    if seen and seen.is_complete:
        return [seen.trained, seen.held_out]
    if not (seen and test_texts):
        unknown = "test" if seen else "training" if test_texts else "training and test"
        note(
            f"This model has no record of its {unknown} texts, so it may suggest them. Remove "
            "them from the pool, or use a model that this version trained and did not export."
        )
    return [Fingerprints.of(test_texts), *([seen.trained] if seen else [])]


def _new_rows(batches: Iterable[Batch], labelled: Sequence[Fingerprints], note: Note) -> _NewRows:
    hashes = np.concatenate([fingerprints.hashes for fingerprints in labelled])
    start = known = 0
    for batch in batches:
        texts = batch.documents.texts
        is_known = np.isin(text_hashes(texts), hashes)
        rows = [row for row, text in enumerate(texts) if text.strip() and not is_known[row]]
        yield batch, start, rows
        start, known = start + len(texts), known + int(is_known.sum())
    if known:
        note(f"Rows that the model was trained on or tested on, which are skipped: {known:,}.")


def _without_near_copies(
    ranked: Iterator[Candidate], labelled: Sequence[Fingerprints]
) -> Iterator[Candidate]:
    """Skip near-copies of labelled texts. That check is slow, so it goes only as far as needed."""
    while chunk := list(islice(ranked, _CHECKED_AT_ONCE)):
        texts = [candidate.text for candidate in chunk]
        is_known = np.any([fingerprints.recognises(texts) for fingerprints in labelled], axis=0)
        yield from compress(chunk, ~is_known)


def _candidate(doubt: float, batch: Batch, start: int, at: int) -> Candidate:
    text, document = batch.documents.texts[at], batch.documents.take([at])
    return Candidate(doubt, plain(text), text, start + at, batch.rows[at], document)


def pick_varied(doubts: NDArray[np.float64], vectors: Any, count: int) -> list[int]:
    """One by one: the most unsure, less as far as it is like one that is picked already."""
    from scipy import sparse

    likeness, picked = np.zeros(len(doubts)), list[int]()
    for _ in range(min(count, len(doubts))):
        worth = (doubts + 1e-9) * (1 - likeness**2)
        worth[picked] = -1
        picked.append(int(worth.argmax()))
        cosines = vectors @ vectors[picked[-1]].T
        cosines = cosines.toarray().ravel() if sparse.issparse(cosines) else cosines
        likeness = np.maximum(likeness, cosines).clip(max=1)
    return picked


def _most_unsure(
    predictor: Predictor, new_rows: _NewRows, labelled: Sequence[Fingerprints], most: int
) -> list[Candidate]:
    kept: list[Candidate] = []
    for batch, start, rows in new_rows:
        doubts = predictor.target.rule.uncertainty(predictor.probabilities(batch.documents)).round(
            7
        )
        kept += [_candidate(doubts[at], batch, start, at) for at in rows]
        ranked = sorted(kept, key=lambda one: (-one.doubt, one.key))
        kept = _without_copies(ranked, labelled, most)
    return kept


def _without_copies(
    ranked: Sequence[Candidate], labelled: Sequence[Fingerprints], most: int
) -> list[Candidate]:
    """The first of each family of copies and near-copies, among the first few that differ."""
    distinct: dict[str, Candidate] = {}
    for candidate in ranked:
        distinct.setdefault(candidate.key, candidate)
    first = list(islice(_without_near_copies(iter(distinct.values()), labelled), 2 * most))
    families = find_families(candidate.text for candidate in first) if first else {}
    by_family: dict[str, Candidate] = {}
    for candidate in first:
        by_family.setdefault(families.get(candidate.key, candidate.key), candidate)
    return list(by_family.values())[:most]


def _vectors(predictor: Predictor, texts: list[str]) -> Any:
    """The model's own if it has any, or else TF-IDF of the words; of unit length."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    documents = Documents(texts, predictor.scorer.tokenizer)
    if predictor.scorer.embedder is not None:
        return normalize(predictor.scorer.embedder.embed(documents))
    return TfidfVectorizer(analyzer=lambda words: words or [""]).fit_transform(documents.words)
