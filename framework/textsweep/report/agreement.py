"""Words for scores on model-labelled rows. Those measure agreement with a model, not accuracy.

The keys of metrics, in files and in MLflow, are the same whoever labelled the rows.
"""

from textsweep.data.annotators import annotating_models
from textsweep.data.corpus import Split
from textsweep.records.result import RunResult, Tag


def annotators_of(scored: RunResult | Split, split: str = "test") -> str:
    """Return the models that labelled some rows, or the rows of a run's split, or else ""."""
    if isinstance(scored, Split):
        return annotating_models(scored)
    return scored.tags.get(Tag.ANNOTATORS.format(split), "")


def as_measured(words: str, scored: RunResult | Split, split: str = "test") -> str:
    """Return a name or a phrase, with "agreement" for "accuracy" if models gave the labels.

    Args:
        words: textsweep's own words, which must hold none of the user's.
        scored: The rows that were scored, or a run.
        split: For a run, "dev" or "test".
    """
    if not annotators_of(scored, split):
        return words
    return words.replace("accuracy", "agreement").replace("Accuracy", "Agreement")


def with_annotators(title: str, scored: RunResult | Split) -> str:
    """Return a test metric's title for a sentence, such as "agreement with gpt-4"."""
    if not (models := annotators_of(scored)):
        return title
    return f"{title} with {models}" if "agreement" in title else f"{title} against {models}"


def validation_title(title: str, run: RunResult) -> str:
    """Return the title of a column of validation scores, marked if only those rest on models."""
    is_different = annotators_of(run, "dev") and not annotators_of(run, "test")
    return f"{title} (agreement)" if is_different else title
