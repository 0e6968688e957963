"""Clusters text embeddings by Ward linkage, after averaging each vector with its neighbours."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

Vectors = NDArray[np.float32]
Clusters = NDArray[np.intp]  # each text's cluster, counted from 0, or UNASSIGNED

UNASSIGNED = -1
MIN_CLASS_SIZE = 5
# Ward linkage needs memory for every pair of texts, so it gets only this many.
SAMPLE_SIZE = 10_000
_DIMENSIONS = 128
_NEIGHBOURS, _SMOOTHING_STEPS = 10, 6
_MAX_CLASSES, _COUNTS_TO_TRY = 300, 30
_NEARLY_AS_GOOD = 0.95  # of the best silhouette, which rises slowly as classes split into subtopics


def reduced(vectors: Vectors) -> Vectors:
    """Return the vectors' leading principal components, scaled to unit length."""
    sample = vectors[:SAMPLE_SIZE]
    components = PCA(min(_DIMENSIONS, *sample.shape), svd_solver="randomized", random_state=0)
    return np.asarray(normalize(components.fit(sample).transform(vectors)))


def nearest_neighbours(vectors: Vectors, references: Vectors) -> NDArray[np.intp]:
    """Return the positions of each vector's nearest references. Few references give fewer."""
    count = 1 + min(_NEIGHBOURS, len(references) // 20)
    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(references)
    return np.asarray(search.kneighbors(vectors, return_distance=False))


def find_clusters(vectors: Vectors, count: int | None) -> Clusters:
    """Cluster vectors of unit length, which must be in random order.

    Args:
        vectors: One for each text.
        count: The number of clusters. With None, it is chosen by the silhouette score, and texts
            that fit no cluster are left unassigned.
    """
    sample = vectors[:SAMPLE_SIZE]
    neighbours = nearest_neighbours(vectors, sample)
    # Averaging draws texts towards the dense parts of the data, which separates the clusters.
    smoothed = sample
    for _ in range(_SMOOTHING_STEPS - 1):
        smoothed = _mean_of(neighbours[: len(sample)], smoothed)
    smoothed = _mean_of(neighbours, smoothed)
    # Texts with the same neighbours would otherwise be one point, which no cut could separate.
    smoothed = smoothed + 0.01 * vectors

    tree = _ward_tree(smoothed[: len(sample)])
    first_clusters = _cut(tree, count or _best_count(tree, sample))
    start = mean_vectors(smoothed[: len(sample)], first_clusters)
    clusters = np.asarray(KMeans(len(start), init=start, n_init=1).fit_predict(smoothed), np.intp)
    if count is None:
        clusters[_is_outlier(vectors, clusters)] = UNASSIGNED
        sizes = np.bincount(clusters[clusters != UNASSIGNED], minlength=len(start))
        clusters[sizes[clusters] < MIN_CLASS_SIZE] = UNASSIGNED
    return clusters


def mean_vectors(vectors: Vectors, clusters: Clusters) -> Vectors:
    """Return the mean vector of each cluster."""
    rows = np.flatnonzero(clusters != UNASSIGNED)
    members = sparse.csr_array(
        (np.ones(len(rows), np.float32), (clusters[rows], rows)), (clusters.max() + 1, len(vectors))
    )
    return np.asarray(members @ vectors / members.sum(axis=1).clip(1)[:, None])


def _mean_of(neighbours: NDArray[np.intp], vectors: Vectors) -> Vectors:
    return np.asarray(normalize(sum(vectors[column] for column in neighbours.T)))


def _ward_tree(vectors: Vectors) -> NDArray[np.float64]:
    unit_vectors = normalize(vectors)
    cosines = squareform(unit_vectors @ unit_vectors.T, checks=False)
    return np.asarray(hierarchy.ward(np.sqrt((2 - 2 * cosines).clip(0))))


def _cut(tree: NDArray[np.float64], count: int) -> Clusters:
    return np.asarray(hierarchy.fcluster(tree, count, "maxclust") - 1, np.intp)


def _best_count(tree: NDArray[np.float64], vectors: Vectors) -> int:
    """Return the smallest number of clusters whose silhouette score is nearly the best."""
    largest = int(np.clip(len(vectors) // (2 * MIN_CLASS_SIZE), 2, _MAX_CLASSES))
    counts = np.unique(np.geomspace(2, largest, _COUNTS_TO_TRY).round().astype(int))
    scores = np.array([_silhouette(vectors, _cut(tree, count)) for count in counts])
    return int(counts[np.argmax(scores >= min(scores.max(), _NEARLY_AS_GOOD * scores.max()))])


def _silhouette(vectors: Vectors, clusters: Clusters) -> float:
    """Return the mean silhouette under cosine distance.

    The mean cosine to a cluster's members is the product with their mean vector, so this takes
    linear time, where scikit-learn's function compares every pair of texts.
    """
    rows, sizes = np.arange(len(vectors)), np.bincount(clusters)[clusters]
    distances = 1 - vectors @ mean_vectors(vectors, clusters).T
    within = distances[rows, clusters] * sizes / (sizes - 1).clip(1)  # not to itself
    distances[rows, clusters] = 2
    between = distances.min(axis=1)
    return float(np.mean((sizes > 1) * (between - within) / np.maximum(within, between).clip(1e-9)))


def _is_outlier(vectors: Vectors, clusters: Clusters) -> NDArray[np.bool_]:
    """Return which texts are unusually far from their cluster's centre, by Tukey's fence."""
    cosines = (vectors * normalize(mean_vectors(vectors, clusters))[clusters]).sum(axis=1)
    lower, upper = np.quantile(cosines, [0.25, 0.75])
    return np.asarray(cosines < lower - 1.5 * (upper - lower))
