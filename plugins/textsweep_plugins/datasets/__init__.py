"""The built-in datasets' options and registrations.

Defaults stand in conf/dataset/. The table's are in `TableOptions`, which `read_corpus` shares.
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
    pass


class Grading(StrEnum):
    classes = auto()
    ordered = auto()


@dataclass
class AmazonOptions:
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
    binary = auto()
    fine = auto()
    rare_words = auto()


@dataclass
class SstOptions:
    task: SstTask
    path: str | None
    phrases: bool
    window: Annotated[int, Ge(0)]
    url: str
    sha256: str
    target: Grading = Grading.classes


@dataclass
class GuardianOptions:
    path: str | None
    sections: list[str]
    from_date: str | None
    to_date: str | None
    body: bool
    strip_cues: bool
    url: str


@hookimpl
def textsweep_datasets() -> list[Registration]:
    return [
        Registration(
            "demo",
            "400 short reviews, model-written and model-labelled, for a first run",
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
            "Amazon reviews classed by stars: a category by name, or a file of any release",
            AmazonOptions,
            f"{__name__}.amazon:load",
            provides=["deterministic"],
            files=["path", "dev_path", "test_path"],
        ),
        Registration(
            "sst",
            "The Stanford Sentiment Treebank: its sentences, or its rare strong words",
            SstOptions,
            f"{__name__}.sst:load",
            provides=["deterministic"],
            files=["path"],
        ),
        Registration(
            "guardian",
            "Guardian headlines by section, with your own API key or from an export",
            GuardianOptions,
            f"{__name__}.guardian:load",
            provides=["transient"],
            files=["path"],
        ),
    ]


@hookimpl
def textsweep_run_started(config: Mapping[str, Any]) -> None:
    """Any run does it, so that the pages do not wait for the next one on the Guardian."""
    from platformdirs import user_cache_dir

    delete_expired_pages(Path(config["cache_dir"] or user_cache_dir("textsweep")).expanduser())
