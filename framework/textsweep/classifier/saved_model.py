"""The `model/` folder in every format: a whole Predictor, without pickle."""

import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from textsweep.classifier.abstention import Abstention
from textsweep.classifier.blend import BLEND_NAME, Blend
from textsweep.classifier.history import read_history
from textsweep.classifier.model_files import MANIFEST, check_files, part_files
from textsweep.classifier.pipeline import Pipeline
from textsweep.classifier.predictor import Predictor
from textsweep.data.feature_columns import describe_column, described_column
from textsweep.data.source import Source
from textsweep.plugin.registry import load_plugin
from textsweep.system.atomic import atomic_path
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError, describe
from textsweep.system.linking import copy_files
from textsweep.system.written import checksum
from textsweep.targets.kinds import describe_target, described_target
from textsweep.targets.once_per_label import OncePerLabel
from textsweep.text.tokenizer import Tokenizer

# Format 4 has one width for every prediction interval, and hashes of exact copies only. Format 3
# also spells out every term, 2 has one label and one column, and 1 has no checksums.
FORMAT = 5
_REFERENCES, _WEIGHTS = "abstention/references.npy", "model/weights.json"

Export = Callable[[str, Any, Path], None]  # writes a fitted plugin, given its name


def save_predictor(predictor: Predictor, folder: Path, export: Export | None = None) -> None:
    scorer, abstention = predictor.scorer, predictor.abstention
    with atomic_path(folder) as draft:
        (draft / "model").mkdir(parents=True)
        if isinstance(scorer, Blend):
            _save_members(scorer, draft, export)
        else:
            _save_plugins(scorer, draft, export or (lambda _, part, place: part.save(place)))
        if abstention and abstention.references is not None:
            (draft / _REFERENCES).parent.mkdir()
            np.save(draft / _REFERENCES, abstention.references)
        manifest = {
            "format": FORMAT,
            "written_by": f"textsweep {version('textsweep')}",
            **describe_target(predictor.target),
            "embedder": scorer.embedder_name,
            "model": scorer.model_name,
            "scale": scorer.scale,
            "offset": scorer.offset,
            "abstention": abstention
            and vars(abstention) | {"references": abstention.references is not None},
            "exported": export is not None,
            "needs_int8": predictor.needs_int8,
            "calibrated": predictor.is_calibrated,
            "once_per_label": isinstance(scorer.model, OncePerLabel),
            "source": asdict(predictor.source),
            "features": list(map(describe_column, scorer.features)),
            "costly": scorer.costly,
            "fields": list(predictor.fields),
            "lowercase": scorer.tokenizer.lowercase,
            "punctuation": scorer.tokenizer.punctuation,
            "tokens_as_seen": scorer.tokenizer._as_seen,
            "stop_words": sorted(scorer.tokenizer.stop_words),
            "checksums": {name: checksum(file) for name, file in part_files(draft).items()},
        }
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        for file in part_files(draft).values():  # some writers let only the owner read theirs
            with suppress(OSError):
                shutil.copymode(draft / MANIFEST, file)


def _save_members(blend: Blend, folder: Path, export: Export | None) -> None:
    (folder / _WEIGHTS).write_text(json.dumps(list(blend.weights)), encoding="utf-8")
    for at, (member, source) in enumerate(zip(blend.members, blend.folders, strict=True)):
        place = folder / "model" / str(at)
        if export:
            save_predictor(member, place, export)
        else:  # as links, so that a network is on disk once
            copy_files([source / MANIFEST, *part_files(source).values()], source, place)


def _save_plugins(scorer: Pipeline, folder: Path, write: Export) -> None:
    if scorer.embedder_name:
        (folder / "embedder").mkdir()
        write(scorer.embedder_name, scorer.embedder, folder / "embedder")
    if isinstance(scorer.model, OncePerLabel):
        scorer.model.save(folder / "model", partial(write, scorer.model_name))
    else:
        write(scorer.model_name, scorer.model, folder / "model")


def to_files(predictor: Predictor) -> dict[str, bytes]:
    """The saved folder, in memory."""
    with tempfile.TemporaryDirectory() as scratch:
        save_predictor(predictor, folder := Path(scratch, "model"))
        files = filter(Path.is_file, folder.rglob("*"))
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def from_files(files: Mapping[str, bytes], device: str) -> Predictor:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        return load_predictor(Path(scratch), device)


def labels_of(folder: Path) -> list[str]:
    return list(json.loads((folder / MANIFEST).read_bytes())["labels"])


def learns_logarithm(folder: Path) -> bool:
    """Return whether a saved model's scores are the logarithm of a number."""
    return bool(json.loads((folder / MANIFEST).read_bytes()).get("logarithm"))


def load_predictor(folder: Path, device: str = "auto") -> Predictor:
    """Open a `model/` folder, or the run's folder that holds one."""
    resolve_device(device)  # an absent device is an error for any model
    found = [place for place in (folder, folder / "model") if (place / MANIFEST).is_file()]
    if not found:
        raise UserError(
            f"{folder} is not a saved model: it has no {MANIFEST}. "
            "Name the model/ folder of a finished run."
        )
    try:
        predictor = _load(found[0], device)
        # Files that each open but do not fit together show here, not at the first request.
        if not np.isfinite(predictor.probabilities(predictor.bare_documents(["a text"])).sum()):
            raise ValueError("its scores are not numbers")
        return predictor
    except UserError:
        raise
    except Exception as error:  # whatever a plugin's reader raises on a broken file
        raise UserError(
            f"The model in {found[0]} is damaged ({describe(error)}). Copy the whole folder again."
        ) from error


def _load(folder: Path, device: str, *, checked: bool = False) -> Predictor:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["format"] > FORMAT:
        raise UserError(
            f"{folder} has format {manifest['format']}, and this textsweep reads up to {FORMAT}. "
            "Upgrade textsweep."
        )
    if manifest["format"] > 1 and not checked:
        check_files(folder, manifest["checksums"])
    source, abstention = Source(**manifest.get("source", {})), manifest.get("abstention")
    scorer: Pipeline
    if manifest["model"] == BLEND_NAME:
        weights = json.loads((folder / _WEIGHTS).read_bytes())
        folders = [folder / "model" / str(at) for at in range(len(weights))]
        scorer = Blend.of([_load(one, device, checked=True) for one in folders], folders, weights)
    else:
        scorer = _pipeline(manifest, source, folder, device)
    history = read_history(folder)
    # Before format 5, a run that held no rows out shows only in a history without label counts.
    is_calibrated = manifest.get("calibrated", history is None or bool(history.label_counts))
    return Predictor(
        described_target(manifest),
        scorer,
        source,
        manifest.get("fields", ()),
        _abstention(abstention, folder),
        history,
        manifest.get("needs_int8", False),
        checksum(folder / MANIFEST),
        is_calibrated,
    )


def _pipeline(manifest: dict[str, Any], source: Source, folder: Path, device: str) -> Pipeline:
    embedder = manifest["embedder"]
    load_model = partial(load_plugin, "model", manifest["model"], device=device)
    if manifest.get("once_per_label"):
        load_model = partial(OncePerLabel.load, load_model=load_model)
    return Pipeline(
        tokenizer=Tokenizer(
            manifest["lowercase"],
            manifest["punctuation"],
            frozenset(manifest["stop_words"]),
            spaced=manifest.get("window") is not None,
            columns=source.joined_columns,
            _as_seen=manifest.get("tokens_as_seen", False),
        ),
        features=[described_column(**column) for column in manifest.get("features", ())],
        embedder_name=embedder,
        embedder=embedder and load_plugin("embedder", embedder, folder / "embedder", device),
        model_name=manifest["model"],
        model=load_model(folder / "model"),
        scale=manifest["scale"],
        offset=manifest.get("offset", 0.0),
        costly=manifest.get("costly", False),
        exported=manifest.get("exported", False),
    )


def _abstention(described: dict[str, Any] | None, folder: Path) -> Abstention | None:
    if described is None:
        return None
    references = np.load(folder / _REFERENCES) if described["references"] else None
    return Abstention(
        described["threshold"], described["precision"], described["label"], references
    )
