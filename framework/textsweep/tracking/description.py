"""The files that make a `model/` folder an MLflow model. They hold no code and no user's text."""

import json
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from textsweep.classifier.answer_rows import prediction_columns
from textsweep.classifier.model_files import MANIFEST
from textsweep.targets.kinds import described_target
from textsweep.tracking.environment import using_mlflow
from textsweep.tracking.requirements import requirements_of

_LOADER = "textsweep.tracking.pyfunc"
_MLMODEL, _EXAMPLE, _REQUIREMENTS = "MLmodel", "input_example.json", "requirements.txt"
_ENVIRONMENTS = _CONDA_ENV, _PYTHON_ENV = "conda.yaml", "python_env.yaml"
DESCRIPTION_FILES = (_MLMODEL, _EXAMPLE, _REQUIREMENTS, *_ENVIRONMENTS)
_TYPES = {str: "string", bool: "boolean", int: "long", float: "double"}


def describe_model(folder: Path, own_requirements: Sequence[str] = ()) -> None:
    """An export has `own_requirements`, which leave out MLflow."""
    texts, features = _columns(_manifest(folder))
    example = {
        "columns": texts + features,
        "data": [["A text."] * len(texts) + ["0"] * len(features)],
    }
    needed, python = requirements_of(folder), platform.python_version()
    pip = ["-r requirements.txt", *(needed[:1] if own_requirements else ())]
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
    folder: Path,
    into: Path,
    run_id: str | None = None,
    model_id: str | None = None,
    with_inputs: bool = False,
) -> None:
    """It names only files that the model has, since an older one lacks some.

    MLflow would hold every request to the inputs of a signature, and drop a list of texts or a
    column that is named otherwise. The model finds its columns itself, so it lists none unless
    the store demands that.
    """
    manifest = _manifest(folder)
    example = {"artifact_path": _EXAMPLE, "type": "dataframe", "pandas_orient": "split"}
    conda, python = (name if (folder / name).exists() else None for name in _ENVIRONMENTS)
    schemas = {"inputs": _inputs(manifest) if with_inputs else None, "outputs": _outputs(manifest)}
    with using_mlflow():
        from mlflow import pyfunc
        from mlflow.models import Model, ModelSignature

        description = Model(
            signature=ModelSignature.from_dict(schemas),
            saved_input_example_info=example if (folder / _EXAMPLE).exists() else None,
            run_id=run_id,
            model_id=model_id,
        )
        pyfunc.add_to_model(description, _LOADER, conda_env=conda, python_env=python)
        description.save(str(into / _MLMODEL))


def _manifest(folder: Path) -> Any:
    return json.loads((folder / MANIFEST).read_bytes())


def _columns(manifest: Any) -> tuple[list[str], list[str]]:
    """Of text, and of features."""
    texts = manifest.get("source", {}).get("text_columns") or ["text"]
    return texts, [column["name"] for column in manifest.get("features", ())]


def _inputs(manifest: Any) -> str:
    texts, features = _columns(manifest)
    names = dict.fromkeys([*texts, *manifest.get("fields", ()), *features])
    return json.dumps([{"name": name, "type": "string", "required": False} for name in names])


def _outputs(manifest: Any) -> str:
    target, is_typed = described_target(manifest), manifest.get("source", {}).get("typed_labels")
    kind = (
        float
        if not target.space.has_classes
        else type(target.space.as_python(target.labels[0], is_typed))
    )
    label = {"type": _TYPES[kind]}
    columns = {"row": int, **target.item_columns} if target.item_columns else {}
    columns |= prediction_columns(target, abstains=bool(manifest.get("abstention")))
    types: dict[str, Any] = {name: {"type": _TYPES.get(kind)} for name, kind in columns.items()}
    types["predicted"] = (
        {"type": "array", "items": label} if target.space.python_type is list else label
    )
    return json.dumps([{"name": name, **kind} for name, kind in types.items()])
