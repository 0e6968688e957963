"""Picks the unlabelled rows most worth labelling: unsure, varied, and no copies of each other."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.history import text_hashes
from textsweep.classifier.new_texts import Batch
from textsweep.classifier.predictor import Predictor
from textsweep.data.duplicates import find_families, plain
from textsweep.data.reading.table import Note, Row
from textsweep.data.spelling import distinct_names, plain_name
from textsweep.system.errors import UserError
from textsweep.text.documents import Documents

_CANDIDATES_A_PICK, _FEWEST_CANDIDATES = 10, 500  # the most unsure, which alone are kept


class Candidate(NamedTuple):
    doubt: float
    key: str  # equal for exact copies
    text: str
    position: int  # in the pool, from 0
    row: Row
    document: Documents  # with any other columns that the model reads


def suggest_rows(
    predictor: Predictor, batches: Iterable[Batch], count: int, note: Note, *, at_random: bool
) -> list[Candidate]:
    """The best first. The pool is streamed, and never held."""
    predictor.target.require("texts", "suggest is for a model that labels texts.")
    if count < 1:
        raise UserError(f"Cannot suggest {count} rows. Ask for one or more.")
    if at_random:
        return _at_random(predictor, batches, count, note)
    most = max(_FEWEST_CANDIDATES, _CANDIDATES_A_PICK * count)
    candidates = _most_unsure(predictor, batches, most, note)
    picked = []
    if candidates:
        doubts = np.array([candidate.doubt for candidate in candidates])
        vectors = _vectors(predictor, [candidate.text for candidate in candidates])
        picked = [candidates[at] for at in pick_varied(doubts, vectors, count)]
    if len(picked) < count:
        note(f"The pool has only {len(picked):,} texts that are new and no copies of each other.")
    return picked


def to_fill_in(
    predictor: Predictor, columns: Sequence[str], picked: Sequence[Candidate]
) -> dict[str, list[str]]:
    """The columns to add to those rows: an empty one for the label, and the model's guesses."""
    own, labels = predictor.source.label_columns, predictor.target.labels
    names = [name for name in own if not name.isdecimal()] or ["label"]
    added = {n: [""] * len(picked) for n in names if plain_name(n) not in map(plain_name, columns)}
    ranks = [np.argsort(-predictor.probabilities(one.document)[0], kind="stable") for one in picked]
    for place in range(min(3, len(labels)) if len(labels) > 1 else 0):
        added[f"guess_{place + 1}"] = [labels[own[place]] for own in ranks]
    return dict(
        zip(distinct_names([*columns, *added])[len(columns) :], added.values(), strict=True)
    )


def _at_random(
    predictor: Predictor, batches: Iterable[Batch], count: int, note: Note
) -> list[Candidate]:
    """A fair sample of the rows that it has not learnt a label for, with their copies."""
    draw, kept = np.random.default_rng(0), list[Candidate]()
    for batch, start, rows in _new_rows(predictor, batches, note):
        lots = draw.random(len(batch.rows))
        drawn = [
            _candidate(lots[at], batch, start, at) for at in sorted(rows, key=lots.item)[:count]
        ]
        kept = sorted([*kept, *drawn], key=lambda one: one.doubt)[:count]
    if len(kept) < count:
        note(f"The pool has only {len(kept):,} texts that are new.")
    return kept


def _new_rows(
    predictor: Predictor, batches: Iterable[Batch], note: Note
) -> Iterator[tuple[Batch, int, list[int]]]:
    """Each batch, where it starts, and its rows that have a text which was not trained on."""
    trained = predictor.history.trained_rows if predictor.history else np.array([], np.uint64)
    start = known = 0
    for batch in batches:
        texts = batch.documents.texts
        is_known = np.isin(text_hashes(texts), trained)
        yield (
            batch,
            start,
            [at for at, text in enumerate(texts) if text.strip() and not is_known[at]],
        )
        start, known = start + len(texts), known + int(is_known.sum())
    if known:
        note(f"Rows that the model was trained on, and so are not suggested: {known:,}.")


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
    predictor: Predictor, batches: Iterable[Batch], most: int, note: Note
) -> list[Candidate]:
    kept: list[Candidate] = []
    for batch, start, rows in _new_rows(predictor, batches, note):
        doubts = predictor.target.doubts(predictor.probabilities(batch.documents)).round(7)
        kept += [_candidate(doubts[at], batch, start, at) for at in rows]
        kept = _without_copies(sorted(kept, key=lambda one: (-one.doubt, one.key)), most)
    return kept


def _without_copies(ranked: Sequence[Candidate], most: int) -> list[Candidate]:
    """The first of each family of copies and near-copies, among the first few that differ."""
    distinct: dict[str, Candidate] = {}
    for candidate in ranked:
        distinct.setdefault(candidate.key, candidate)
    first = list(distinct.values())[: 2 * most]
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
