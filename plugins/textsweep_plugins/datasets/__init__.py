"""The built-in datasets' options and registrations.

The defaults and help of the options are in conf/dataset/. Those of `dataset=table` are in
`TableOptions`, which `read_corpus` uses too.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge

from textsweep import Registration, TableOptions, hookimpl
from textsweep_plugins.datasets.expiry import delete_expired_pages


@dataclass
class DemoOptions:
    """The options of `dataset=demo`, which has none."""

    pass


class Grading(StrEnum):
    """Whether ratings are unordered classes or ordered grades."""

    classes = auto()
    ordered = auto()


@dataclass
class AmazonOptions:
    """The options of `dataset=amazon`. conf/dataset/amazon.yaml describes each."""

    category: str
    path: str | None
    dev_path: str | None
    test_path: str | None
    stars: list[Any]
    balanced: bool
    train_size: Annotated[int, Ge(4)] | None
    test_size: Annotated[int, Ge(1)] | None
    allow_fewer: bool
    seed: int
    encoding: str | None
    mirror: str
    target: Grading = Grading.classes


class SstTask(StrEnum):
    """What to predict: two classes of sentence, five classes, or the sentiment of rare words."""

    binary = auto()
    fine = auto()
    rare_words = auto()


@dataclass
class SstOptions:
    """The options of `dataset=sst`. conf/dataset/sst.yaml describes each."""

    task: SstTask
    path: str | None
    phrases: bool
    window: Annotated[int, Ge(0)]
    url: str
    sha256: str
    target: Grading = Grading.classes


@dataclass
class GuardianOptions:
    """The options of `dataset=guardian`. conf/dataset/guardian.yaml describes each."""

    path: str | None
    sections: list[str]
    from_date: str | None
    to_date: str | None
    body: bool
    strip_cues: bool
    url: str


@hookimpl
def textsweep_datasets() -> list[Registration]:
    """Return the registrations of the built-in datasets."""
    return [
        Registration(
            "demo",
            "400 short reviews for a first run, written and labelled by a language model",
            DemoOptions,
            f"{__name__}.demo:load",
            provides=["deterministic"],
        ),
        Registration(
            "table",
            "Your own file: CSV, TSV, Excel, JSON Lines, Parquet, fastText, an export, or a folder",
            TableOptions,
            f"{__name__}.table:load",
            provides=["deterministic"],
            files=["path", "dev_path", "test_path", "classes_path", "pool_path"],
        ),
        Registration(
            "amazon",
            "Amazon reviews labelled by their stars: a category to download, or a local file",
            AmazonOptions,
            f"{__name__}.amazon:load",
            provides=["deterministic"],
            files=["path", "dev_path", "test_path"],
        ),
        Registration(
            "sst",
            "The Stanford Sentiment Treebank: sentences, or rare words with strong sentiment",
            SstOptions,
            f"{__name__}.sst:load",
            provides=["deterministic"],
            files=["path"],
        ),
        Registration(
            "guardian",
            "Guardian headlines labelled by section, with your own API key or from an export",
            GuardianOptions,
            f"{__name__}.guardian:load",
            provides=["transient"],
            files=["path"],
        ),
    ]


@hookimpl
def textsweep_run_started(config: Mapping[str, Any]) -> None:
    """Delete expired Guardian pages from the cache.

    Every run does this, so that pages are not kept until the next run that uses the Guardian.
    """
    from platformdirs import user_cache_dir

    delete_expired_pages(Path(config["cache_dir"] or user_cache_dir("textsweep")).expanduser())
