"""Saves and loads a model with several targets, whose folder holds a saved model for each.

A large file that several of those models have, such as an encoder's weights, is stored only once.
"""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from textsweep.classifier.history import write_history
from textsweep.classifier.model_files import MANIFEST, part_files
from textsweep.classifier.multi_target import (
    MULTI_TARGET_NAME,
    MultiTargetPredictor,
)
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import FORMAT, Export, load_predictor, save_predictor
from textsweep.system.atomic import atomic_path
from textsweep.system.errors import UserError, describe
from textsweep.system.ledger import checksum
from textsweep.system.linking import link_or_copy
from textsweep.targets.target_hierarchy import Nesting, TargetHierarchy

_MIN_SHARED_BYTES = 100_000


def save_any(predictor: Predictor, folder: Path, export: Export | None = None) -> None:
    """Write the folder of a model with one target or several. `save_predictor` has the details."""
    if not isinstance(predictor, MultiTargetPredictor):
        save_predictor(predictor, folder, export)
        return
    with atomic_path(folder) as draft:
        for position, member in enumerate(predictor.members.values()):
            save_predictor(member, _member_folder(draft, position), export)
            if member.history and not export:
                write_history(member.history, _member_folder(draft, position))
        checksums = {name: checksum(file) for name, file in part_files(draft).items()}
        manifest = {
            "format": FORMAT,
            "written_by": f"textsweep {version('textsweep')}",
            "embedder": None,
            "model": MULTI_TARGET_NAME,
            "targets": list(predictor.members),
            "hierarchies": [vars(hierarchy) for hierarchy in predictor.hierarchies],
            "copies": _delete_copies(draft, checksums),
            # Each target's manifest has the checksums of that target's other files.
            "checksums": {
                name: digest for name, digest in checksums.items() if name.endswith(MANIFEST)
            },
        }
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def load_any(folder: Path, device: str = "auto") -> Predictor:
    """Load a model with one target or several. `load_predictor` has the details."""
    model_folder = folder if (folder / MANIFEST).is_file() else folder / "model"
    manifest = _manifest_of_targets(model_folder)
    if manifest is None:
        return load_predictor(folder, device)
    try:
        for name, expected in manifest["checksums"].items():
            if checksum(model_folder / name) != expected:
                raise ValueError(f"{name} has changed since it was saved")
        with _with_copies_restored(model_folder, manifest["copies"]) as whole:
            members = {
                column: _load_member(whole, position, device, model_folder)
                for position, column in enumerate(manifest["targets"])
            }
        hierarchies = [
            TargetHierarchy(
                *([Nesting(*row) for row in each[key]] for key in ("chain", "branches"))
            )
            for each in manifest["hierarchies"]
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"The model in {model_folder} is damaged ({describe(error)}). Copy the whole folder "
            "again."
        ) from error
    predictor = MultiTargetPredictor.of(members, hierarchies)
    return replace(predictor, digest=checksum(model_folder / MANIFEST))


def manifests_by_target(folder: Path) -> dict[str, Any]:
    """Return each target's manifest, by its column. A model of one target has the key ""."""
    manifest = _manifest_of_targets(folder)
    folders = {"": folder}
    if manifest:
        folders = {name: _member_folder(folder, i) for i, name in enumerate(manifest["targets"])}
    return {name: json.loads((each / MANIFEST).read_bytes()) for name, each in folders.items()}


def _manifest_of_targets(folder: Path) -> Any:
    """Return the manifest of a model with several targets, or None for any other folder."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_readable = manifest["model"] == MULTI_TARGET_NAME and manifest["format"] <= FORMAT
    except (OSError, ValueError, KeyError, TypeError):  # `load_predictor` says what is wrong
        return None
    return manifest if is_readable else None


def _member_folder(folder: Path, position: int) -> Path:
    return folder / "model" / str(position)


def _load_member(whole: Path, position: int, device: str, model_folder: Path) -> Predictor:
    try:
        return load_predictor(_member_folder(whole, position), device)
    except UserError as error:  # name the user's folder, and not the temporary one
        raise UserError(str(error).replace(str(whole), str(model_folder))) from error


def _delete_copies(folder: Path, checksums: Mapping[str, str]) -> dict[str, str]:
    """Delete each large file that equals an earlier one, and map its name to the earlier one's."""
    originals: dict[str, str] = {}
    copies = {}
    for name, file in part_files(folder).items():
        if file.name == MANIFEST or file.stat().st_size < _MIN_SHARED_BYTES:
            continue
        original = originals.setdefault(checksums[name], name)
        if original != name:
            copies[name] = original
            file.unlink()
    return copies


@contextmanager
def _with_copies_restored(folder: Path, copies: Mapping[str, str]) -> Iterator[Path]:
    """Yield a folder in which each target's model has all its files, as links where possible."""
    if not copies:
        yield folder
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        sources = part_files(folder)
        for copy, original in copies.items():
            if not (scratch / copy).resolve().is_relative_to(scratch.resolve()):
                raise ValueError(f"{copy} is outside the model's folder")
            if original in sources:  # otherwise a model that needs the file says that it is missing
                sources[copy] = scratch / original  # on the same disk, even if `folder` is not
        for path, source in sources.items():
            (scratch / path).parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(str(source), str(scratch / path), suffixes=("",))
        yield scratch
