"""Active learning: picks unlabelled rows to label that are uncertain, varied and not copies."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.new_texts import Batch
from textsweep.classifier.predictor import Predictor
from textsweep.data.duplicates import find_families, normalised_text
from textsweep.data.fingerprints import Fingerprints, PairFingerprints, text_hashes
from textsweep.data.pairs import families_of_pairs
from textsweep.data.reading.table import Note, Row
from textsweep.data.spelling import distinct_names, plain_name
from textsweep.system.errors import UserError
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import pair_of

# Only this many of the most uncertain rows are kept in memory.
_CANDIDATES_PER_PICK, _MIN_CANDIDATES = 10, 500
_NEAR_COPY_BATCH_SIZE = 500
_SAMPLING = "sampling"
# Each batch, its position in the pool, and its rows that have a text and no label yet.
_NewRows = Iterator[tuple[Batch, int, list[int]]]


class Candidate(NamedTuple):
    """A row of the pool that may be suggested.

    `doubt` is the model's uncertainty about the row, or a random number when sampling at random.
    """

    doubt: float
    key: str  # equal for exact copies
    text: str
    position: int  # in the pool, from 0
    row: Row
    document: Documents  # with any other columns that the model reads
    outputs: Any = None  # the model's probabilities, if they have been computed
    vector: Any = None  # from a pretrained encoder, which is too slow to run again


def suggest_rows(
    predictor: Predictor,
    batches: Iterable[Batch],
    count: int,
    note: Note,
    *,
    at_random: bool,
    test_texts: Sequence[str] = (),
) -> list[Candidate]:
    """Pick rows to label, the most useful first. The pool is streamed, and never held in memory.

    Args:
        predictor: The model whose uncertainty ranks the rows.
        batches: The pool of unlabelled rows.
        count: The number of rows to pick.
        note: Receives remarks for the user.
        at_random: Draw a uniform random sample instead.
        test_texts: The test texts of the model's run, for a model that has no record of them.
    """
    predictor.target.require("texts", "suggest needs a model that labels whole texts.")
    predictor.target.require_scores("suggest")
    if count < 1:
        raise UserError(f"Cannot suggest {count} rows. Ask for one or more.")
    labelled = _labelled_texts(predictor, test_texts, note)
    new_rows = _new_rows(batches, labelled, note)
    if at_random:
        return _random_sample(new_rows, labelled, count, note)
    max_candidates = max(_MIN_CANDIDATES, _CANDIDATES_PER_PICK * count)
    candidates = _most_uncertain(predictor, new_rows, labelled, max_candidates)
    picked = []
    if candidates:
        uncertainties = np.array([candidate.doubt for candidate in candidates])
        vectors = _vectors(predictor, candidates)
        picked = [candidates[index] for index in pick_varied(uncertainties, vectors, count)]
    if len(picked) < count:
        note(
            f"The pool has only {len(picked):,} texts that are new to the model and are not "
            "duplicates of each other."
        )
    return picked


def annotation_columns(
    predictor: Predictor, columns: Sequence[str], picked: Sequence[Candidate], *, at_random: bool
) -> dict[str, list[str]]:
    """Return the columns to add: an empty label, the model's guesses, and `sampling`."""
    trained_names, labels = predictor.source.label_columns, predictor.target.labels
    names = [name for name in trained_names if not name.isdecimal()] or ["label"]
    added = {n: [""] * len(picked) for n in names if plain_name(n) not in map(plain_name, columns)}
    if picked and not at_random:
        probabilities = np.stack([candidate.outputs for candidate in picked])
    else:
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


def _random_sample(
    new_rows: _NewRows, labelled: Sequence[Fingerprints], count: int, note: Note
) -> list[Candidate]:
    """Return a uniform random sample of the unlabelled rows. Copies within the pool are kept."""
    rng, kept = np.random.default_rng(0), list[Candidate]()
    for batch, start, rows in new_rows:
        random_keys = rng.random(len(batch.rows))
        drawn = (
            _candidate(random_keys[row], batch, start, row)
            for row in sorted(rows, key=random_keys.item)
        )
        first = islice(_without_near_copies(drawn, labelled), count)
        kept = sorted([*kept, *first], key=lambda candidate: candidate.doubt)[:count]
    if len(kept) < count:
        note(f"The pool has only {len(kept):,} texts that are new to the model.")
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
            f"This model has no record of its {unknown} texts, so some of them may be suggested. "
            "Remove those texts from the pool, or use a model that was trained by this version of "
            "textsweep and is not an export."
        )
    kind = PairFingerprints if predictor.source.is_pair else Fingerprints
    return [kind.of(test_texts), *([seen.trained] if seen else [])]


def _new_rows(batches: Iterable[Batch], labelled: Sequence[Fingerprints], note: Note) -> _NewRows:
    hashes = np.concatenate([fingerprints.hashes for fingerprints in labelled])
    start = skipped = 0
    for batch in batches:
        texts = batch.documents.texts
        is_known = np.isin(text_hashes(texts), hashes)
        rows = [row for row, text in enumerate(texts) if text.strip() and not is_known[row]]
        yield batch, start, rows
        start, skipped = start + len(texts), skipped + int(is_known.sum())
    if skipped:
        note(f"Rows that the model was trained on or tested on, which are skipped: {skipped:,}.")


def _without_near_copies(
    ranked: Iterator[Candidate], labelled: Sequence[Fingerprints]
) -> Iterator[Candidate]:
    """Skip near-copies of labelled texts. That check is slow, so it goes only as far as needed."""
    while chunk := list(islice(ranked, _NEAR_COPY_BATCH_SIZE)):
        texts = [candidate.text for candidate in chunk]
        is_known = np.any([fingerprints.recognises(texts) for fingerprints in labelled], axis=0)
        yield from compress(chunk, ~is_known)


def _candidate(uncertainty: float, batch: Batch, start: int, index: int) -> Candidate:
    text, document = batch.documents.texts[index], batch.documents.take([index])
    return Candidate(
        uncertainty, normalised_text(text), text, start + index, batch.rows[index], document
    )


def pick_varied(uncertainties: NDArray[np.float64], vectors: Any, count: int) -> list[int]:
    """Greedily pick uncertain rows, discounting each by its similarity to those already picked.

    Returns:
        The positions of up to `count` rows, in the order that they were picked.
    """
    from scipy import sparse

    similarity, picked = np.zeros(len(uncertainties)), list[int]()
    for _ in range(min(count, len(uncertainties))):
        priority = (uncertainties + 1e-9) * (1 - similarity**2)
        priority[picked] = -1
        picked.append(int(priority.argmax()))
        cosines = vectors @ vectors[picked[-1]].T
        cosines = cosines.toarray().ravel() if sparse.issparse(cosines) else cosines
        similarity = np.maximum(similarity, cosines).clip(max=1)
    return picked


def _most_uncertain(
    predictor: Predictor, new_rows: _NewRows, labelled: Sequence[Fingerprints], max_candidates: int
) -> list[Candidate]:
    scorer, kept = predictor.scorer, list[Candidate]()
    for batch, start, rows in new_rows:
        if not rows:
            continue
        inputs = scorer.inputs(batch.documents.take(rows))
        outputs = predictor.target.link.outputs(scorer.scores(inputs))
        uncertainties = predictor.target.rule.uncertainty(outputs).round(7)
        vectors = inputs.vectors if scorer.costly else None
        if vectors is not None and scorer.features:
            vectors = vectors[:, : -sum(len(column.names()) for column in scorer.features)]
        # Once the list is full, a row must be at least as uncertain as the last one on it.
        lowest = kept[-1].doubt if len(kept) == max_candidates else -np.inf
        for position in np.flatnonzero(uncertainties >= lowest):
            candidate = _candidate(uncertainties[position], batch, start, rows[position])
            vector = None if vectors is None else vectors[[position]]
            kept.append(candidate._replace(outputs=outputs[position].copy(), vector=vector))
        ranked = sorted(kept, key=lambda candidate: (-candidate.doubt, candidate.key))
        kept = _without_copies(ranked, labelled, max_candidates, predictor.source.is_pair)
    return kept


def _without_copies(
    ranked: Sequence[Candidate],
    labelled: Sequence[Fingerprints],
    max_candidates: int,
    are_pairs: bool,
) -> list[Candidate]:
    """Keep the top candidate of each family of near-copies, among the top-ranked distinct texts."""
    distinct: dict[str, Candidate] = {}
    for candidate in ranked:
        distinct.setdefault(candidate.key, candidate)
    shortlist = list(
        islice(_without_near_copies(iter(distinct.values()), labelled), 2 * max_candidates)
    )
    texts = [candidate.text for candidate in shortlist]
    single_texts = [part for text in texts for part in pair_of(text)] if are_pairs else texts
    families = find_families(single_texts) if texts else {}
    if are_pairs:
        families = families_of_pairs(texts, families)
    by_family: dict[str, Candidate] = {}
    for candidate in shortlist:
        by_family.setdefault(families.get(candidate.key, candidate.key), candidate)
    return list(by_family.values())[:max_candidates]


def _vectors(predictor: Predictor, candidates: Sequence[Candidate]) -> Any:
    """Return unit-length vectors from the model's embedder, or TF-IDF if it has no embedder."""
    from scipy import sparse

    documents = Documents([candidate.text for candidate in candidates], predictor.scorer.tokenizer)
    if candidates[0].vector is not None:
        rows = [candidate.vector for candidate in candidates]
        vectors: Any = sparse.vstack(rows, "csr") if sparse.issparse(rows[0]) else np.vstack(rows)
    elif predictor.scorer.embedder is not None:
        vectors = predictor.scorer.embedder.embed(documents)
    else:
        from sklearn.feature_extraction.text import TfidfVectorizer

        return TfidfVectorizer(analyzer=lambda words: words or [""]).fit_transform(documents.words)
    squares = vectors.multiply(vectors) if sparse.issparse(vectors) else vectors**2
    lengths = np.sqrt(np.asarray(squares.sum(axis=1)).ravel())
    return sparse.diags_array(1 / lengths.clip(1e-12)) @ vectors
