"""Opens the model of `--annotator` or `--fallback`: a saved model, or overrides for one."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from textsweep.api.models import open_any_model
from textsweep.classifier.asking import limit_calls
from textsweep.classifier.fallback import WithFallback, check_abstains, fallback_task
from textsweep.classifier.multi_target import MultiTargetPredictor
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Corpus
from textsweep.system.errors import UserError, listing
from textsweep.system.redaction import redact
from textsweep.targets.target import Target


class NamedModel(NamedTuple):
    """A model, with the name under which its answers are recorded."""

    name: str
    predictor: Predictor


def open_second_model(
    model: str, task: Callable[[], tuple[Target, Corpus]], tracking_uri: str | None, device: str
) -> NamedModel:
    """Open a saved model, or set up a model that needs no training.

    Args:
        model: Anything that `open_model` takes, or overrides such as "model=llm model.name=NAME".
        task: For overrides, returns the arguments of `untrained_predictor`.
        tracking_uri: The MLflow store of a run id or model URI.
        device: The device to predict on.
    """
    if "=" not in model or os.path.exists(Path(model).expanduser()):  # noqa: PTH110 - never raises
        return _open_saved_model(model, tracking_uri, device)
    from textsweep.config.overrides import key_of, split_overrides
    from textsweep.config.plan import make_plan
    from textsweep.runs.untrained import untrained_predictor

    overrides = split_overrides(model)
    for line in overrides:
        if key_of(line).partition(".")[0] not in ("model", "cache_dir"):
            raise UserError(
                f"{redact(line)} is not an option of a model. Give a saved model, or overrides "
                "such as 'model=llm model.name=NAME'"
            )
    plan = make_plan([*overrides, f"device={device}"])
    settings = plan.settings(plan.overrides)
    name = settings.flat.get("model.name") or settings.model.name
    return NamedModel(name, untrained_predictor(settings, *task()))


def _open_saved_model(model: str, tracking_uri: str | None, device: str) -> NamedModel:
    name, predictor = redact(model), open_any_model(model, tracking_uri, device)
    if isinstance(predictor, MultiTargetPredictor):
        raise UserError(
            f"{name} has several targets ({listing(list(predictor.members))}), but an annotator or "
            "a fallback must have one. Give one target's model: targets/COLUMN in the folder of a "
            "run, or targets/COLUMN/best in that of a search."
        )
    return NamedModel(name, predictor)


def open_with_fallback(
    model: str,
    fallback: str | None,
    max_calls: int | None,
    tracking_uri: str | None,
    device: str,
    target: str | None = None,
) -> Predictor:
    """Open the model of `predict` or `serve`, with its fallback if it has one."""
    predictor = limit_calls(open_any_model(model, tracking_uri, device, target), max_calls)
    if fallback is None:
        return predictor
    check_abstains(predictor)
    second = open_second_model(fallback, partial(fallback_task, predictor), tracking_uri, device)
    return WithFallback.of(predictor, limit_calls(second.predictor, max_calls))
