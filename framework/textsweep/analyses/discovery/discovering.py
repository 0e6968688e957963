"""Finds classes in a list of texts, and describes each one."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from textsweep.analyses.discovery.clustering import (
    MIN_CLASS_SIZE,
    UNASSIGNED,
    Clusters,
    Vectors,
    find_clusters,
    mean_vectors,
    reduced,
)
from textsweep.analyses.discovery.naming import distinct_class_names, key_phrases
from textsweep.analyses.discovery.novelty import is_unfamiliar
from textsweep.classifier.predictor import Predictor
from textsweep.data.fingerprints import text_hashes
from textsweep.report.discovery_report import DiscoveredClass, DiscoveredClasses, SimilarPair
from textsweep.system.errors import UserError, counted
from textsweep.text.documents import Documents

_MIN_TEXTS = 2 * MIN_CLASS_SIZE
_EXAMPLES = 5
_TEXTS_FOR_NAMES, _TEXTS_ON_THE_MAP = 20_000, 1_500
_MIN_PAIR_SIMILARITY, _MAX_PAIRS = 0.5, 15


def discover_classes(
    texts: Sequence[str],
    embed: Callable[[Sequence[str]], Vectors],
    count: int | None,
    known: tuple[Predictor, Documents] | None = None,
    *,
    with_map: bool = False,
) -> DiscoveredClasses:
    """Cluster the distinct texts, and give each copy the class of its original.

    Args:
        texts: The text of each row. A blank text gets no class.
        embed: Returns the embeddings of texts.
        count: The number of classes, or None to choose it.
        known: A model, and the same rows as it reads them. Only texts whose topic it does not know
            are then clustered.
        with_map: Whether to place a sample of the texts on a map, which takes some seconds.

    Raises:
        UserError: If there are too few distinct texts.
    """
    # Sorting by hash puts the texts in a random order that does not depend on the file's order.
    filled = np.flatnonzero([bool(text.strip()) for text in texts])
    hashes = text_hashes(texts[row] for row in filled.tolist())
    _, first, original_of = np.unique(hashes, return_index=True, return_inverse=True)
    distinct = [texts[row] for row in filled[first]]
    if len(distinct) < (needed := max(_MIN_TEXTS, count or 0)):
        raise UserError(
            f"There are only {counted(len(distinct), 'distinct text')}, but finding "
            f"{f'{count:,} ' if count else ''}classes needs at least {needed:,}."
        )

    vectors = reduced(embed(distinct))
    if known:
        predictor, documents = known
        probabilities = predictor.predict(documents.take(filled[first].tolist())).outputs
        clusters = _new_clusters(vectors, is_unfamiliar(predictor, probabilities, vectors), count)
    else:
        clusters = find_clusters(vectors, count)
    clusters = _numbered_by_size(clusters, np.bincount(original_of))

    row_clusters = np.full(len(texts), UNASSIGNED)
    row_clusters[filled] = clusters[original_of]
    unassigned = [distinct[i] for i in np.flatnonzero(clusters == UNASSIGNED)[:_EXAMPLES]]
    classes, pairs = _describe(distinct, vectors, clusters, row_clusters)
    return DiscoveredClasses(
        classes=classes,
        clusters=row_clusters,
        blank_count=len(texts) - len(filled),
        unassigned_examples=[] if known else unassigned,
        similar_pairs=pairs,
        are_new_to_a_model=known is not None,
        map_points=_map_points(vectors[:_TEXTS_ON_THE_MAP]) if with_map else None,
        map_clusters=clusters[:_TEXTS_ON_THE_MAP],
    )


def _new_clusters(vectors: Vectors, unfamiliar: NDArray[np.bool_], count: int | None) -> Clusters:
    """Cluster only the unfamiliar texts."""
    clusters = np.full(len(vectors), UNASSIGNED)
    if unfamiliar.sum() >= _MIN_TEXTS:
        if unfamiliar.sum() < (count or 0):
            raise UserError(
                f"Only {unfamiliar.sum():,} texts are unfamiliar to the model, which is too few "
                f"for {count:,} classes. Ask for fewer classes."
            )
        clusters[unfamiliar] = find_clusters(vectors[unfamiliar], count)
    return clusters


def _numbered_by_size(clusters: Clusters, copies: NDArray[np.intp]) -> Clusters:
    """Renumber the clusters so that the one with the most rows is 0, and none is empty."""
    is_assigned = clusters != UNASSIGNED
    sizes = np.bincount(clusters[is_assigned], copies[is_assigned])
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    renumbered = clusters.copy()
    renumbered[is_assigned] = ranks[clusters[is_assigned]]
    return renumbered


def _describe(
    texts: Sequence[str], vectors: Vectors, clusters: Clusters, row_clusters: Clusters
) -> tuple[list[DiscoveredClass], list[SimilarPair]]:
    """Return each class with its name and typical texts, and the pairs that may be one class."""
    if clusters.max() == UNASSIGNED:
        return [], []
    phrases = key_phrases(texts[:_TEXTS_FOR_NAMES], clusters[:_TEXTS_FOR_NAMES])
    phrases += [[]] * (int(clusters.max()) + 1 - len(phrases))  # classes that the sample lacks
    names, centres = distinct_class_names(phrases), normalize(mean_vectors(vectors, clusters))
    classes = []
    for cluster, name in enumerate(names):
        members = np.flatnonzero(clusters == cluster)
        typical = members[np.argsort(-(vectors[members] @ centres[cluster]))[:_EXAMPLES]]
        size = int((row_clusters == cluster).sum())
        classes.append(DiscoveredClass(name, phrases[cluster], size, [texts[i] for i in typical]))

    cosines = np.triu(centres @ centres.T, 1)
    pairs = [
        SimilarPair(names[first], names[second], float(cosines[first, second]))
        for first, second in np.argwhere(cosines >= _MIN_PAIR_SIMILARITY)
    ]
    return classes, sorted(pairs, key=lambda pair: -pair.similarity)[:_MAX_PAIRS]


def _map_points(vectors: Vectors) -> Vectors:
    perplexity = min(30, (len(vectors) - 1) / 3)
    projection = TSNE(perplexity=perplexity, max_iter=400, angle=0.8, random_state=0)
    return np.asarray(projection.fit_transform(vectors))
