"""Turns the annotators' votes into labels, once the test rows have been set aside."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from textsweep.data.agreement import PairAgreement, krippendorff_alpha
from textsweep.data.corpus import Corpus, Split, Votes
from textsweep.data.dawid_skene import combine_votes, commonest_vote, fit_vote_model
from textsweep.data.source import VoteModel
from textsweep.data.spelling import label_key
from textsweep.system.errors import listing
from textsweep.targets.kinds import target_of


class Annotator(NamedTuple):
    """What the training and validation rows show of one annotator.

    Attributes:
        name: The name of the annotator's column.
        votes: The rows that the annotator voted on.
        accuracy: The estimated share of those votes that are right. None if no other annotator
            voted on the same rows.
        closest: The annotator whose votes are most often the same, or "".
        agreement: How often the votes of those two are the same.
        partners: The annotators with which this one shares a single vote.
    """

    name: str
    votes: int
    accuracy: float | None
    closest: str
    agreement: float | None
    partners: Sequence[str]


@dataclass(frozen=True)
class CombinedLabels:
    """The labels that were combined from votes, and what the votes show of the annotators.

    Attributes:
        annotators: Each annotator, in the order of a row's votes.
        alpha: Krippendorff's alpha on the training and validation rows, if it is defined.
        splits: The rows of each split that have votes.
        confidences: For each of those rows, the estimated probability that its label is right.
    """

    annotators: Sequence[Annotator]
    alpha: float | None
    splits: Mapping[str, Split]
    confidences: Mapping[str, Sequence[float]]


def with_combined_labels(
    corpus: Corpus, note: Callable[[str], None]
) -> tuple[Corpus, CombinedLabels | None]:
    """Weigh the annotators on train and dev, and relabel every row that has votes.

    The corpus's `source` records the weights, so that a saved model combines new votes alike.
    """
    names, groups = corpus.source.vote_columns, corpus.source.vote_groups
    if not names:
        return corpus, None
    votes = [row for split in (corpus.train, corpus.dev) for row in split.votes or () if row]
    pairs = PairAgreement(votes, len(names))
    group_of = {name: number for number, group in enumerate(groups) for name in group}
    model = fit_vote_model(votes, [group_of[n] for n in names] if groups else pairs.sources())
    splits, voted, confidences = {}, {}, {}
    for name, split in corpus.splits.items():
        if split.votes:
            splits[name], confidences[name] = relabelled(split, model, _spellings(corpus))
            voted[name] = splits[name].take(row for row, cast in enumerate(split.votes) if cast)
    corpus = replace(corpus.with_splits(splits), source=replace(corpus.source, vote_model=model))
    annotators = [_annotator(index, names, pairs, model) for index in range(len(names))]
    if not groups:
        _note_partners(annotators, note)
    order = getattr(target_of(corpus).space, "order", ())
    alpha = krippendorff_alpha(votes, order)
    if alpha is not None:
        accuracies = (f"{a.name} {a.accuracy:.2f}" for a in annotators if a.accuracy is not None)
        note(
            f"Combined the votes of {len(names):,} annotators, whose agreement (Krippendorff's "
            f"alpha) is {alpha:.3f}. Their estimated accuracies: {listing(accuracies)}."
        )
    return corpus, CombinedLabels(annotators, alpha, voted, confidences)


def relabelled(
    split: Split, model: VoteModel, spellings: Mapping[str, str]
) -> tuple[Split, list[float]]:
    """Return the split with labels combined from its votes, and the confidence of those labels.

    Args:
        split: The rows. Those without votes keep their labels, and have no confidence.
        model: What is known of the annotators.
        spellings: The label to use for a vote, where that is not the vote itself.
    """
    voted = {row: votes for row, votes in enumerate(split.votes or ()) if votes}
    winners, confidences = combine_votes(list(voted.values()), model)
    labels = list(split.labels)
    for row, winner in zip(voted, winners, strict=True):
        labels[row] = spellings.get(winner, winner)
    return replace(split, labels=labels).with_origins(split.origins), confidences


def _spellings(corpus: Corpus) -> dict[str, str]:
    """Return the label that each vote has become since it was read, as `4.0` may become `4`."""
    provisional: dict[Votes, str] = {}
    for split in corpus.splits.values():
        provisional |= zip(split.votes or [()] * len(split), split.labels, strict=True)
    labels = {label_key(label): label for label in sorted(provisional.values())}
    spellings = {vote: labels.get(label_key(vote), vote) for row in provisional for vote in row}
    return spellings | {commonest_vote(row): label for row, label in provisional.items() if row}


def _annotator(
    index: int, names: Sequence[str], pairs: PairAgreement, model: VoteModel
) -> Annotator:
    others = [other for other in range(len(names)) if other != index and pairs.rows[index, other]]
    # Adding one row keeps a pair that shares a row or two from looking the closest.
    shares = pairs.shares[index] * pairs.rows[index] / (pairs.rows[index] + 1)
    closest = max(others, key=shares.__getitem__, default=None)
    sources = model["sources"]
    return Annotator(
        names[index],
        int(pairs.rows[index, index]),
        model["accuracies"][index] if others else None,
        "" if closest is None else names[closest],
        None if closest is None else float(pairs.shares[index, closest]),
        [n for other, n in enumerate(names) if other != index and sources[other] == sources[index]],
    )


def _note_partners(annotators: Sequence[Annotator], note: Callable[[str], None]) -> None:
    for group in sorted({tuple(sorted([a.name, *a.partners])) for a in annotators if a.partners}):
        note(
            f"The annotators {listing(map(repr, group))} agree far more often than independent "
            "annotators would, so together they have one vote. To say yourself which annotators "
            "belong together, put each set in brackets, as in "
            "'dataset.vote_columns=[[ann],[bob],[prompt_1,prompt_2]]'"
        )
