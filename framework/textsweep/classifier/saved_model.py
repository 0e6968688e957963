"""The `model/` folder: a whole Classifier, without pickle."""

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
from textsweep.classifier.attribution import BLEND_NAME
from textsweep.classifier.blend import Blend
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.history import read_history
from textsweep.classifier.model_files import MANIFEST, check_files, part_files
from textsweep.classifier.once_per_label import OncePerLabel
from textsweep.data.feature_columns import describe_column, described_column
from textsweep.data.source import Source
from textsweep.plugin.registry import load_plugin
from textsweep.system.atomic import atomic_path
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError, describe
from textsweep.system.written import checksum
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Tokenizer

_REFERENCES = "abstention/references.npy"
# Format 3 spells out every term. Format 2 also has one label and one column, and 1 no checksums.
FORMAT = 4


Export = Callable[[str, Any, Path], None]  # writes a part, given its plugin's name


def save_classifier(classifier: Classifier, folder: Path, export: Export | None = None) -> None:
    with atomic_path(folder) as draft:
        for kind, part in (("embedder", classifier.embedder), ("model", classifier.model)):
            if part is not None:
                (draft / kind).mkdir(parents=True)
                if export:
                    export(getattr(classifier, f"{kind}_name"), part, draft / kind)
                else:
                    part.save(draft / kind)
        tokenizer, abstention = classifier.tokenizer, classifier._abstention
        if abstention and abstention.references is not None:
            (draft / _REFERENCES).parent.mkdir()
            np.save(draft / _REFERENCES, abstention.references)
        manifest = {
            "format": FORMAT,
            "written_by": f"textsweep {version('textsweep')}",
            "labels": list(classifier.labels),
            "positive": classifier.positive,
            "embedder": classifier.embedder_name,
            "model": classifier.model_name,
            "scale": classifier.scale,
            "offset": classifier.offset,
            "threshold": classifier.threshold,
            "thresholds": classifier.thresholds,
            "abstention": abstention
            and vars(abstention) | {"references": abstention.references is not None},
            "exported": export is not None,
            "once_per_label": isinstance(classifier.model, OncePerLabel),
            "source": asdict(classifier._source),
            "features": list(map(describe_column, classifier._features)),
            "costly": classifier.costly,
            "window": classifier.window,
            "fields": list(classifier.fields),
            "lowercase": tokenizer.lowercase,
            "punctuation": tokenizer.punctuation,
            "tokens_as_seen": tokenizer._as_seen,
            "stop_words": sorted(tokenizer.stop_words),
            "checksums": {name: checksum(file) for name, file in part_files(draft).items()},
        }
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        for file in part_files(draft).values():  # some writers let only the owner read theirs
            with suppress(OSError):
                shutil.copymode(draft / MANIFEST, file)


def to_files(classifier: Classifier) -> dict[str, bytes]:
    """The saved folder, in memory."""
    with tempfile.TemporaryDirectory() as scratch:
        save_classifier(classifier, folder := Path(scratch, "model"))
        files = filter(Path.is_file, folder.rglob("*"))
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def from_files(files: Mapping[str, bytes], device: str) -> Classifier:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        return load_classifier(Path(scratch), device)


def labels_of(folder: Path) -> list[str]:
    return list(json.loads((folder / MANIFEST).read_bytes())["labels"])


def load_classifier(folder: Path, device: str = "auto") -> Classifier:
    """Open a `model/` folder, or the run's folder that holds one."""
    resolve_device(device)  # an absent device is an error for any model
    found = [place for place in (folder, folder / "model") if (place / MANIFEST).is_file()]
    if not found:
        raise UserError(
            f"{folder} is not a saved model: it has no {MANIFEST}. "
            "Name the model/ folder of a finished run."
        )
    try:
        classifier = _load(found[0], device)
        fields = {name: [""] for name in classifier.fields}
        sample = Documents(["a text"], classifier.tokenizer, fields)
        # Files that each open but do not fit together show here, not at the first request.
        if not np.isfinite(classifier.probabilities(sample).sum()):
            raise ValueError("its scores are not numbers")
        return classifier
    except UserError:
        raise
    except Exception as error:  # whatever a plugin's reader raises on a broken file
        raise UserError(
            f"The model in {found[0]} is damaged ({describe(error)}). Copy the whole folder again."
        ) from error


def _load(folder: Path, device: str, *, checked: bool = False) -> Classifier:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["format"] > FORMAT:
        raise UserError(
            f"{folder} has format {manifest['format']}, and this textsweep reads up to {FORMAT}. "
            "Upgrade textsweep."
        )
    if manifest["format"] > 1 and not checked:
        check_files(folder, manifest["checksums"])

    def part(kind: str) -> Any:
        if manifest[kind] == BLEND_NAME:
            load_member = partial(_load, device=device, checked=True)
            return Blend.load(folder / kind, load_member)
        load = partial(load_plugin, kind, manifest[kind], device=device)
        if kind == "model" and manifest.get("once_per_label"):
            return OncePerLabel.load(folder / kind, load)
        return load(folder / kind)

    source = Source(**manifest.get("source", {}))
    return Classifier(
        labels=manifest["labels"],
        positive=manifest["positive"],
        tokenizer=Tokenizer(
            manifest["lowercase"],
            manifest["punctuation"],
            frozenset(manifest["stop_words"]),
            spaced=manifest.get("window") is not None,
            columns=source.joined_columns,
            _as_seen=manifest.get("tokens_as_seen", False),
        ),
        window=manifest.get("window"),
        fields=manifest.get("fields", ()),
        embedder_name=manifest["embedder"],
        embedder=part("embedder") if manifest["embedder"] else None,
        model_name=manifest["model"],
        model=part("model"),
        scale=manifest["scale"],
        offset=manifest.get("offset", 0.0),
        threshold=manifest.get("threshold"),
        thresholds=manifest.get("thresholds"),
        costly=manifest.get("costly", False),
        _source=source,
        _features=[described_column(**column) for column in manifest.get("features", ())],
        _abstention=_abstention(manifest.get("abstention"), folder),
        _history=read_history(folder),
        _exported=manifest.get("exported", False),
    )


def _abstention(described: dict[str, Any] | None, folder: Path) -> Abstention | None:
    if described is None:
        return None
    references = np.load(folder / _REFERENCES) if described["references"] else None
    return Abstention(
        described["threshold"], described["precision"], described["label"], references
    )
