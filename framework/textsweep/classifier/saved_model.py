"""Saves a `Predictor` as a `model/` folder without pickle, and loads every format of it."""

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
from textsweep.classifier.answering import AnsweringPipeline
from textsweep.classifier.blend import BLEND_NAME, Blend
from textsweep.classifier.history import read_history
from textsweep.classifier.model_files import MANIFEST, check_files, part_files
from textsweep.classifier.multi_target import HierarchyLevel
from textsweep.classifier.pair_embedder import PairEmbedder
from textsweep.classifier.pipeline import Pipeline
from textsweep.classifier.predictor import Predictor
from textsweep.data.feature_columns import column_from_description, describe_column
from textsweep.data.source import Source
from textsweep.plugin.meter import Meter
from textsweep.plugin.registry import load_plugin
from textsweep.system.atomic import atomic_path
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError, describe
from textsweep.system.ledger import checksum
from textsweep.system.linking import copy_files
from textsweep.targets.kinds import describe_target, described_target
from textsweep.targets.once_per_label import OncePerLabel
from textsweep.text.tokenizer import Tokenizer

# Each earlier format has the limits of the later ones, and also:
#   4: has one width for every prediction interval, and hashes of exact duplicates only
#   3: spells out every term
#   2: has one label and one column
#   1: has no checksums
FORMAT = 5
_REFERENCES_FILE, _WEIGHTS_FILE = "abstention/references.npy", "model/weights.json"

Export = Callable[[str, Any, Path], None]  # takes a plugin's name, the fitted plugin and a folder


def save_predictor(predictor: Predictor, folder: Path, export: Export | None = None) -> None:
    """Write a `model/` folder atomically.

    Args:
        predictor: The model to save.
        folder: The folder to write.
        export: Writes each fitted plugin in its exported form. By default, each plugin's own `save`
            is used.
    """
    if isinstance(predictor, HierarchyLevel):
        raise UserError(
            f"The target {predictor.column} is decoded jointly with the other levels of its "
            "hierarchy, so it cannot be saved without them. Use the whole model."
        )
    scorer, abstention = predictor.scorer, predictor.abstention
    with atomic_path(folder) as draft:
        (draft / "model").mkdir(parents=True)
        if isinstance(scorer, Blend):
            _save_members(scorer, draft, export)
        else:
            _save_plugins(
                scorer, draft, export or (lambda _, part, destination: part.save(destination))
            )
        if abstention and abstention.references is not None:
            (draft / _REFERENCES_FILE).parent.mkdir()
            np.save(draft / _REFERENCES_FILE, abstention.references)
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
            "paid": scorer.is_paid,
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
    (folder / _WEIGHTS_FILE).write_text(json.dumps(list(blend.weights)), encoding="utf-8")
    for index, (member, source) in enumerate(zip(blend.members, blend.folders, strict=True)):
        destination = folder / "model" / str(index)
        if export or not source.is_dir():  # it may have been loaded from a temporary folder
            save_predictor(member, destination, export)
        else:  # copy as links, so that a network's weights are on disk only once
            copy_files([source / MANIFEST, *part_files(source).values()], source, destination)


def _save_plugins(scorer: Pipeline, folder: Path, write: Export) -> None:
    if scorer.embedder_name:
        (folder / "embedder").mkdir()
        write_embedder = partial(write, scorer.embedder_name)
        if isinstance(scorer.embedder, PairEmbedder):
            scorer.embedder.save(folder / "embedder", write_embedder)
        else:
            write_embedder(scorer.embedder, folder / "embedder")
    if isinstance(scorer.model, OncePerLabel):
        scorer.model.save(folder / "model", partial(write, scorer.model_name))
    else:
        write(scorer.model_name, scorer.model, folder / "model")


def to_files(predictor: Predictor) -> dict[str, bytes]:
    """Return the contents of the model's saved folder, keyed by relative path."""
    with tempfile.TemporaryDirectory() as scratch:
        save_predictor(predictor, folder := Path(scratch, "model"))
        files = filter(Path.is_file, folder.rglob("*"))
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def from_files(files: Mapping[str, bytes], device: str) -> Predictor:
    """Load a model from the result of `to_files`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        return load_predictor(Path(scratch), device)


def labels_of(folder: Path) -> list[str]:
    """Return a saved model's labels, without loading the model."""
    return list(json.loads((folder / MANIFEST).read_bytes())["labels"])


def learns_logarithm(folder: Path) -> bool:
    """Return whether a saved model's scores are the logarithm of a number."""
    return bool(json.loads((folder / MANIFEST).read_bytes()).get("logarithm"))


def load_predictor(folder: Path, device: str = "auto") -> Predictor:
    """Load the model in a `model/` folder, or in the run's folder that holds one.

    Raises:
        UserError: If the folder holds no model, a damaged model or a newer format, or if the device
            is unavailable.
    """
    resolve_device(device)  # an unavailable device is an error for any model
    model_folders = [
        candidate for candidate in (folder, folder / "model") if (candidate / MANIFEST).is_file()
    ]
    if not model_folders:
        raise UserError(
            f"{folder} is not a saved model: it has no {MANIFEST}. "
            "Name the model/ folder of a finished run."
        )
    try:
        predictor = _load(model_folders[0], device)
        # Predict once, so that files that do not fit together fail now and not at a request.
        trial = predictor.bare_documents([] if predictor.scorer.is_paid else ["a text"])
        if not np.isfinite(predictor.probabilities(trial).sum()):
            raise ValueError("its scores are NaN or infinite")
        return predictor
    except UserError:
        raise
    except Exception as error:  # whatever a plugin's reader raises on a broken file
        raise UserError(
            f"The model in {model_folders[0]} is damaged ({describe(error)}). "
            "Copy the whole folder again."
        ) from error


def _load(folder: Path, device: str, *, checked: bool = False) -> Predictor:
    """Load a model folder. `checked` skips the checksums, for an ensemble's members."""
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["format"] > FORMAT:
        raise UserError(
            f"{folder} has model format {manifest['format']}, but this version of textsweep reads "
            f"only formats up to {FORMAT}. Upgrade textsweep."
        )
    if manifest["format"] > 1 and not checked:
        check_files(folder, manifest["checksums"])
    source, abstention = Source(**manifest.get("source", {})), manifest.get("abstention")
    scorer: Pipeline
    if manifest["model"] == BLEND_NAME:
        weights = json.loads((folder / _WEIGHTS_FILE).read_bytes())
        folders = [folder / "model" / str(index) for index in range(len(weights))]
        scorer = Blend.of(
            [_load(member, device, checked=True) for member in folders], folders, weights
        )
    else:
        scorer = _load_pipeline(manifest, source, folder, device)
    history = read_history(folder)
    # Before format 5, the only sign that a run held no rows out is a history without label counts.
    is_calibrated = manifest.get("calibrated", history is None or bool(history.label_counts))
    return Predictor(
        described_target(manifest),
        scorer,
        source,
        manifest.get("fields", ()),
        _load_abstention(abstention, folder),
        history,
        manifest.get("needs_int8", False),
        checksum(folder / MANIFEST),
        is_calibrated,
    )


def _load_pipeline(manifest: dict[str, Any], source: Source, folder: Path, device: str) -> Pipeline:
    embedder = manifest["embedder"]
    load_embedder = partial(load_plugin, "embedder", embedder, device=device)
    if source.is_pair:
        load_embedder = partial(PairEmbedder.load, load_embedder=load_embedder)
    load_model = partial(load_plugin, "model", manifest["model"], device=device)
    if manifest.get("once_per_label"):
        load_model = partial(OncePerLabel.load, load_model=load_model)
    pipeline = Pipeline(
        tokenizer=Tokenizer(
            manifest["lowercase"],
            manifest["punctuation"],
            frozenset(manifest["stop_words"]),
            spaced=manifest.get("window") is not None,
            columns=source.joined_columns,
            is_pair=source.is_pair,
            _as_seen=manifest.get("tokens_as_seen", False),
        ),
        features=[column_from_description(**column) for column in manifest.get("features", ())],
        embedder_name=embedder,
        embedder=embedder and load_embedder(folder / "embedder"),
        model_name=manifest["model"],
        model=load_model(folder / "model"),
        scale=manifest["scale"],
        offset=manifest.get("offset", 0.0),
        costly=manifest.get("costly", False),
        exported=manifest.get("exported", False),
        is_paid=manifest.get("paid", False),
    )
    if not manifest.get("gives_answers"):
        return pipeline
    import platformdirs  # which an export does not install

    meter = Meter(platformdirs.user_cache_path("textsweep"))
    return AnsweringPipeline.of(pipeline, described_target(manifest).space, meter)


def _load_abstention(description: dict[str, Any] | None, folder: Path) -> Abstention | None:
    if description is None:
        return None
    references = np.load(folder / _REFERENCES_FILE) if description["references"] else None
    return Abstention(
        description["threshold"],
        description["precision"],
        description["label"],
        references,
        [(level, threshold) for level, threshold in description.get("level_thresholds", ())],
    )
