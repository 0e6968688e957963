"""Times whole commands, each in an empty folder with a cold cache."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ["TEXTSWEEP_TEST_DATA"]).absolute()
FILES = {  # train and test
    "headlines": ("headlines/train.csv", "headlines/test.csv"),
    "banking77": ("banking77/train.csv", "banking77/test.csv"),
    "banking77_10": ("banking77/train_10.csv", "banking77/test.csv"),
    "polarity": ("amazon/polarity_train.csv.gz", "amazon/polarity_test.csv.gz"),
    "spanish": ("languages/spanish_train.csv.gz", "languages/spanish_test.csv.gz"),
    "chinese": ("languages/chinese_train.csv.gz", "languages/chinese_test.csv.gz"),
}
TREES = DATA / "sst/trainDevTestTrees_PTB.zip"
ENCODERS = Path(__file__).absolute().parents[1] / "build/encoders"
REVIEWS = DATA / "amazon/food_reviews.csv.gz"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def files(name: str) -> list[Path]:
    return [DATA / file for file in FILES[name]]


def dataset(name: str) -> list[str]:
    if name == "sst":
        return ["dataset=sst", f"dataset.path={TREES}"]
    train, test = files(name)
    return ["dataset=table", f"dataset.path={train}", f"dataset.test_path={test}"]


@contextmanager
def empty_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def python(*arguments: object, interpreter: object = sys.executable) -> Cost:
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "HF_HUB_DISABLE_TELEMETRY": "1"}
    environment.pop("MLFLOW_TRACKING_URI", None)
    # Through GNU time, since a child of this process would inherit its peak memory.
    command = ["time", "--format", "\n%e %M", str(interpreter), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    seconds, kibibytes = map(float, done.stderr.split()[-2:])
    return Cost(seconds, kibibytes * 1024 / 1e9)


def textsweep(*overrides: str) -> Cost:
    """A run or a sweep, into the folder `out`. Of the cache, only converted encoders are kept."""
    ENCODERS.mkdir(parents=True, exist_ok=True)
    if not Path("cache/encoders").exists():
        Path("cache").mkdir(exist_ok=True)
        Path("cache/encoders").symlink_to(ENCODERS)
    places = ("cache_dir=cache", "hydra.run.dir=out", "hydra.sweep.dir=out")
    return python("-m", "textsweep", *overrides, *places)


def metrics(folder: str = "out") -> dict[str, float]:
    return json.loads(Path(folder, "metrics.json").read_text())
