"""The files that make a `model/` folder an MLflow model. They hold no code and no user's text."""

import json
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from mlflow import pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array

from textsweep.classifier.model_files import MANIFEST
from textsweep.tracking.requirements import requirements_of

_LOADER = "textsweep.tracking.pyfunc"
_MLMODEL, _EXAMPLE, _REQUIREMENTS = "MLmodel", "input_example.json", "requirements.txt"
_ENVIRONMENTS = _CONDA_ENV, _PYTHON_ENV = "conda.yaml", "python_env.yaml"
DESCRIPTION_FILES = (_MLMODEL, _EXAMPLE, _REQUIREMENTS, *_ENVIRONMENTS)
_TYPES = {str: DataType.string, bool: DataType.boolean, int: DataType.long, float: DataType.double}


def describe_model(folder: Path, own_requirements: Sequence[str] = ()) -> None:
    """An export has `own_requirements`, which leave out MLflow and textsweep."""
    texts, features = _columns(_manifest(folder))
    example = {
        "columns": texts + features,
        "data": [["A text."] * len(texts) + ["0"] * len(features)],
    }
    needed, python = requirements_of(folder), platform.python_version()
    pip = ["-r requirements.txt", *(needed if own_requirements else ())]
    contents = {
        _EXAMPLE: json.dumps(example),
        _REQUIREMENTS: "".join(f"{line}\n" for line in own_requirements or needed),
        _PYTHON_ENV: yaml.safe_dump(
            {"python": python, "build_dependencies": ["pip"], "dependencies": pip}
        ),
        _CONDA_ENV: yaml.safe_dump(
            {"channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": pip}]}
        ),
    }
    for name, content in contents.items():
        (folder / name).write_text(content, encoding="utf-8")
    write_mlmodel(folder, folder)


def write_mlmodel(
    folder: Path, into: Path, run_id: str | None = None, model_id: str | None = None
) -> None:
    """It names only files that the model has, since an older one lacks some."""
    manifest = _manifest(folder)
    example = {"artifact_path": _EXAMPLE, "type": "dataframe", "pandas_orient": "split"}
    description = Model(
        run_id=run_id,
        model_id=model_id,
        signature=ModelSignature(_inputs(manifest), _outputs(manifest)),
        saved_input_example_info=example if (folder / _EXAMPLE).exists() else None,
    )
    conda, python = (name if (folder / name).exists() else None for name in _ENVIRONMENTS)
    pyfunc.add_to_model(description, _LOADER, conda_env=conda, python_env=python)
    description.save(str(into / _MLMODEL))


def _manifest(folder: Path) -> Any:
    return json.loads((folder / MANIFEST).read_bytes())


def _columns(manifest: Any) -> tuple[list[str], list[str]]:
    """Of text, and of features."""
    texts = manifest.get("source", {}).get("text_columns") or ["text"]
    return texts, [column["name"] for column in manifest.get("features", ())]


def _inputs(manifest: Any) -> Schema:
    """All are optional, since the model finds its columns itself, and says what is missing.

    All are strings, since 12, 12.5 and "$12" are each a number to it.
    """
    texts, features = _columns(manifest)
    names = dict.fromkeys([*texts, *manifest.get("fields", ()), *features])
    return Schema([ColSpec(DataType.string, name, required=False) for name in names])


def _outputs(manifest: Any) -> Schema:
    labels, is_typed = manifest["labels"], manifest.get("source", {}).get("typed_labels")
    label = _TYPES[type(json.loads(labels[0])) if is_typed else str]
    types: dict[str, Any] = {}
    if manifest.get("window") is not None:
        types |= {"row": DataType.long, "position": DataType.long, "word": DataType.string}
    types["predicted"] = label if manifest.get("thresholds") is None else Array(label)
    if manifest.get("abstention"):
        types |= {"confidence": DataType.double, "abstained": DataType.boolean}
    types |= {f"p_{name}": DataType.double for name in labels}
    return Schema([ColSpec(kind, name) for name, kind in types.items()])
