"""answers.npz: a run's test answers, which `compare` pairs with another run's."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from textsweep.evaluation.answers import Answers
from textsweep.records.layout import ANSWERS
from textsweep.system.atomic import atomic_path
from textsweep.system.errors import UserError


def write_answers(answers: Answers, folder: Path) -> None:
    with atomic_path(folder / ANSWERS) as draft:
        np.savez_compressed(draft, **{k: v for k, v in vars(answers).items() if v is not None})


def read_answers(folder: Path) -> Answers:
    try:
        with np.load(folder / ANSWERS) as stored:
            arrays: dict[str, Any] = dict(stored)
        return Answers(positive=str(arrays.pop("positive")), **arrays)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{folder / ANSWERS} is absent or damaged. Repeat that run.") from error
