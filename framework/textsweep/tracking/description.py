"""Writes the files that make a `model/` folder an MLflow model.

The files hold no code and none of the user's text.
"""

import json
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from textsweep.classifier.answer_rows import prediction_columns
from textsweep.classifier.multi_target import side_by_side
from textsweep.classifier.saved_targets import manifests_by_target
from textsweep.targets.kinds import described_target
from textsweep.tracking.environment import using_mlflow
from textsweep.tracking.requirements import requirements_of

_LOADER = "textsweep.tracking.pyfunc"
_MLMODEL, _EXAMPLE, _REQUIREMENTS = "MLmodel", "input_example.json", "requirements.txt"
_ENVIRONMENTS = _CONDA_ENV, _PYTHON_ENV = "conda.yaml", "python_env.yaml"
DESCRIPTION_FILES = (_MLMODEL, _EXAMPLE, _REQUIREMENTS, *_ENVIRONMENTS)
_MLFLOW_TYPES = {str: "string", bool: "boolean", int: "long", float: "double"}


def describe_model(folder: Path, export_requirements: Sequence[str] = ()) -> None:
    """Write the MLmodel file, an input example and the environment files into a model folder.

    Args:
        folder: The saved model.
        export_requirements: For an export, the lines of its requirements.txt. They leave out
            MLflow, which is then listed only in the environment files.
    """
    text_columns, feature_columns = _columns(manifests_by_target(folder))
    example = {
        "columns": text_columns + feature_columns,
        "data": [["A text."] * len(text_columns) + ["0"] * len(feature_columns)],
    }
    requirements, python = requirements_of(folder), platform.python_version()
    pip = ["-r requirements.txt", *(requirements[:1] if export_requirements else ())]
    contents = {
        _EXAMPLE: json.dumps(example),
        _REQUIREMENTS: "".join(f"{line}\n" for line in export_requirements or requirements),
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
    destination: Path,
    run_id: str | None = None,
    model_id: str | None = None,
    with_inputs: bool = False,
) -> None:
    """Write a model's MLmodel file.

    The file refers only to files that the model has, since an older model lacks some.

    Args:
        folder: The saved model.
        destination: The folder to write the file into.
        run_id: The MLflow run to name in the file, if any.
        model_id: The logged model to name in the file, if any.
        with_inputs: Whether the signature lists the inputs. Use this only for a store that requires
            them: MLflow enforces listed inputs on every request, and would drop a list of texts or
            a column with another name. The model finds its columns itself.
    """
    manifests = manifests_by_target(folder)
    example = {"artifact_path": _EXAMPLE, "type": "dataframe", "pandas_orient": "split"}
    conda, python = (name if (folder / name).exists() else None for name in _ENVIRONMENTS)
    schemas = {
        "inputs": _input_schema(manifests) if with_inputs else None,
        "outputs": _output_schema(manifests),
    }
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
        description.save(str(destination / _MLMODEL))


def _columns(manifests: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """Return the names of the text columns, and the names of the feature columns."""
    manifest = max(manifests.values(), key=lambda each: len(each.get("features", ())))
    texts = manifest.get("source", {}).get("text_columns") or ["text"]
    return texts, [column["name"] for column in manifest.get("features", ())]


def _input_schema(manifests: Mapping[str, Any]) -> str:
    texts, features = _columns(manifests)
    fields = (name for manifest in manifests.values() for name in manifest.get("fields", ()))
    names = dict.fromkeys([*texts, *fields, *features])
    return json.dumps([{"name": name, "type": "string", "required": False} for name in names])


def _output_schema(manifests: Mapping[str, Any]) -> str:
    by_target = {column: _output_types(manifest) for column, manifest in manifests.items()}
    types = by_target.get("") or side_by_side(by_target)
    return json.dumps([{"name": name, **kind} for name, kind in types.items()])


def _output_types(manifest: Any) -> dict[str, Any]:
    """Return MLflow's type for each output column of one target."""
    target, is_typed = described_target(manifest), manifest.get("source", {}).get("typed_labels")
    kind = (
        float
        if not target.space.has_classes
        else type(target.space.as_python(target.labels[0], is_typed))
    )
    label = {"type": _MLFLOW_TYPES[kind]}
    columns = {"row": int, **target.item_columns} if target.item_columns else {}
    columns |= prediction_columns(target, abstains=bool(manifest.get("abstention")))
    types: dict[str, Any] = {
        name: {"type": _MLFLOW_TYPES.get(kind)} for name, kind in columns.items()
    }
    types["predicted"] = (
        {"type": "array", "items": label} if target.space.python_type is list else label
    )
    return types
