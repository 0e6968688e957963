"""Composes one job's overrides into its `RunConfig`, with its teacher if it has one."""

import copy
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from textsweep.config.loader import Loader
from textsweep.config.overrides import (
    MODEL_KEY_PATTERN,
    check_choices,
    key_of,
    parse,
    split_overrides,
)
from textsweep.config.values import to_values
from textsweep.plugin.registry import Registry
from textsweep.run_config import LEARNER_KINDS, RunConfig, Values, check_learners
from textsweep.system.errors import UserError
from textsweep.system.redaction import redact


@dataclass(frozen=True)
class Composer:
    """Composes the jobs of one command. A launcher can send it to another machine."""

    loader: Loader
    config_name: str
    start_folder: Path
    _composed: dict[tuple[str, ...], DictConfig] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_composed": {}}  # the cache would be sent with every job

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """Return the config of one job, without Hydra's own node.

        Composing is slow, so jobs that choose the same config files share that part.
        """
        overrides = self.loader.without_values(overrides)
        file_choices = tuple(line for line in overrides if self._chooses_files(key_of(line)))
        if file_choices not in self._composed:
            self._composed[file_choices] = self._compose_uncached(file_choices)
        config = copy.deepcopy(self._composed[file_choices])
        try:
            value_overrides = [line for line in overrides if line not in file_choices]
            parsed = OverridesParser.create().parse_overrides(value_overrides)
            ConfigLoaderImpl._apply_overrides_to_config(parsed, config)
        except HydraException:
            return self._compose_uncached(overrides)  # raises a clear error
        return config

    def run_config(
        self, config: DictConfig, overrides: Sequence[str], registry: Registry
    ) -> RunConfig:
        """Resolve a composed config to plain values, and compose its teacher.

        Args:
            config: What `compose` or one of Hydra's launchers has composed.
            overrides: The overrides that it was composed from.
            registry: Used to check that a teacher's model and embedder fit together.
        """
        values = to_values(config)
        if not values["teacher"]:
            return RunConfig(values, self.start_folder)
        teacher_overrides = self._parse_teacher(values["teacher"])
        teacher = self._teacher(teacher_overrides, config, overrides, registry)
        return RunConfig(values, self.start_folder, teacher)

    def _parse_teacher(self, text: str) -> list[str]:
        """Split the value of `teacher` into overrides, and check them."""
        lines = split_overrides(text)
        for line in lines:
            if not MODEL_KEY_PATTERN.match(key_of(line)):
                raise UserError(
                    "A teacher can set only its own model and embedder, and shares all other "
                    f"options with the student. Remove {redact(line)} from teacher. For example: "
                    "\"teacher='embedder=sentence model=logreg'\" or "
                    "\"teacher='model=llm model.name=NAME'\""
                )
        parsed = parse(self.loader.strip_redundant_plus(self.config_name, lines), self.loader)
        check_choices(parsed, self.loader)
        return [str(override.input_line) for override in parsed]

    def _teacher(
        self,
        overrides: Sequence[str],
        student: DictConfig,
        student_overrides: Sequence[str],
        registry: Registry,
    ) -> Values:
        """Return a teacher's embedder and model, with as much of the experiment as suits them.

        An experiment may choose an embedder that the teacher's model cannot use, or set options
        that the teacher's plugins lack.
        """
        dataset = [line for line in student_overrides if key_of(line) == "dataset"]
        experiment = [line for line in student_overrides if key_of(line) == "experiment"]
        for inherited in (experiment, [*experiment, "embedder=auto"]) if experiment else ():
            with suppress(UserError):
                teacher = self._learners([*dataset, *inherited, *overrides], student)
                check_learners(teacher, registry)
                return teacher
        return self._learners([*dataset, *overrides], student)

    def _learners(self, overrides: Sequence[str], student: DictConfig) -> Values:
        """Compose an embedder and a model, and resolve `${seed}` and the like as the student's."""
        composed = self.compose(overrides)
        nodes = {kind: to_values(composed[kind], resolve=False) for kind in LEARNER_KINDS}
        merged = OmegaConf.create(to_values(student, resolve=False) | nodes)
        return {kind: to_values(merged[kind]) for kind in LEARNER_KINDS}

    def _chooses_files(self, key: str) -> bool:
        """Return whether an override of this key selects config files, or configures Hydra."""
        return bool(re.search(r"^hydra\.|[/@]", key) or self.loader.get_group_options(key))

    def _compose_uncached(self, overrides: Sequence[str]) -> DictConfig:
        config = self.loader.load_configuration(self.config_name, list(overrides), RunMode.RUN)
        with open_dict(config):
            del config["hydra"]
        return config


def overrides_of_this_job() -> list[str]:
    """Return the current Hydra job's overrides as written, with `${...}` unresolved."""
    overrides: Any = OmegaConf.to_container(HydraConfig.get().overrides.task, resolve=False)
    return list(overrides)
