"""Picks the unlabelled rows most worth labelling: unsure, varied, and no copies of each other."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.history import text_hashes
from textsweep.classifier.new_texts import Batch
from textsweep.classifier.predictor import Predictor
from textsweep.data.duplicates import find_families, plain
from textsweep.data.reading.table import Note, Row
from textsweep.system.errors import UserError
from textsweep.text.documents import Documents

_CANDIDATES_A_PICK, _FEWEST_CANDIDATES = 10, 500  # the most unsure, which alone are kept


class Candidate(NamedTuple):
    doubt: float
    key: str  # equal for exact copies
    text: str
    position: int  # in the pool, from 0
    row: Row


def suggest_rows(
    predictor: Predictor, batches: Iterable[Batch], count: int, note: Note
) -> list[Candidate]:
    """The best first. The pool is streamed, and never held."""
    predictor.target.require("texts", "suggest is for a model that labels texts.")
    if count < 1:
        raise UserError(f"Cannot suggest {count} rows. Ask for one or more.")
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
    trained = predictor.history.trained_rows if predictor.history else np.array([], np.uint64)
    kept: list[Candidate] = []
    start = known = 0
    for batch in batches:
        texts = batch.documents.texts
        doubts = predictor.target.doubts(predictor.probabilities(batch.documents)).round(7)
        is_known = np.isin(text_hashes(texts), trained)
        kept += [
            Candidate(doubts[at], plain(text), text, start + at, batch.rows[at])
            for at, text in enumerate(texts)
            if text.strip() and not is_known[at]
        ]
        kept = _without_copies(sorted(kept, key=lambda one: (-one.doubt, one.key)), most)
        start, known = start + len(texts), known + int(is_known.sum())
    if known:
        note(f"Rows that the model was trained on, and so are not suggested: {known:,}.")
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
