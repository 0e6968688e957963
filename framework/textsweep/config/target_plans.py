"""Derives an ordinary plan for each of `dataset.target_columns` from the plan of them all."""

import re
from collections.abc import Mapping, Sequence

from omegaconf import OmegaConf

from textsweep.config.as_typed import as_overrides
from textsweep.config.overrides import MODEL_KEY_PATTERN, key_of, parse
from textsweep.config.plan import FOR_ONE_TARGET, Plan
from textsweep.data.target_columns import kinds_by_column
from textsweep.run_config import PLUGIN_KEY
from textsweep.settings import Settings
from textsweep.system.errors import UserError, listing, near_miss

_COLUMNS, _ONLY = "dataset.target_columns", "dataset.only_target"
# The options of the dataset that describe one target's labels. The others decide the rows.
_LABEL_KEYS = (
    "target|order|multilabel|label_separator|unlabelled|blank_means_none|keep_outliers|merge_labels"
)
_SHARED_KEY = re.compile(
    rf"dataset(?!\.({_LABEL_KEYS})$)\b|(split|hydra|tracking|experiment|budget|cache_\w+|sweep)\b"
)
_KEY_OF_THE_ROWS = re.compile(r"(dataset|split|experiment|sample)\b|abstain\.label$")
_KEY_OF_ONE_TARGET = re.compile(
    rf"\b(dataset\.({_LABEL_KEYS})|metric|costs|(abstain|imbalance|limit)\.\w+)\b"
)


def target_columns_of(plan: Plan) -> list[str]:
    """Return the columns that a plan trains together, or none if it has one target.

    Raises:
        UserError: If the options for several targets are mistyped.
    """
    values = {key: OmegaConf.select(plan.config, key, default=None) for key in (_COLUMNS, _ONLY)}
    for override in parse(plan.overrides, plan.loader):
        key, typed = override.key_or_group, str(override.input_line).partition("=")[2]
        if key == _COLUMNS and override.is_sweep_override():
            raise UserError(
                f"{_COLUMNS} takes one list, and cannot be swept. Try "
                f'"{_COLUMNS}=[{re.sub(r"[][]", "", typed)}]"'
            )
        if key == "dataset.target" and typed.startswith("["):
            raise UserError(
                "dataset.target is the kind of one target: classes, ordered or number. To predict "
                f'several columns, set "{_COLUMNS}={typed}". A kind may follow a name there, as in '
                "[team,rating:ordered]."
            )
        if key in values:
            values[key] = typed if override.is_sweep_override() else override.value()
    entries = values[_COLUMNS]
    columns = list(kinds_by_column(list(entries) if OmegaConf.is_list(entries) else entries))
    if plan.target_overrides and (not columns or values[_ONLY] is not None):
        raise UserError(
            f"{plan.target_overrides[0]} sets an option for one of several targets, but this "
            f"command has one target. List several in {_COLUMNS}, or leave out the prefix."
        )
    return columns if values[_ONLY] is None else []


def overrides_by_target(plan: Plan, columns: Sequence[str]) -> dict[str, list[str]]:
    """Return the overrides that the user has given each target, without `targets.<column>.`.

    Raises:
        UserError: If one names no target, or if the targets would not have the same rows.
    """
    by_column: dict[str, list[str]] = {column: [] for column in columns}
    for line in plan.target_overrides:
        rest = line.lstrip("+").removeprefix(FOR_ONE_TARGET)
        matching = [column for column in columns if rest.startswith(f"{column}.")]
        if not matching:
            raise UserError(
                f"{key_of(line)} names none of the targets ({listing(columns)}). Write "
                f"{FOR_ONE_TARGET}COLUMN.OPTION=VALUE, as in {FOR_ONE_TARGET}{columns[0]}.metric="
                "accuracy." + near_miss(rest.partition(".")[0], columns, FOR_ONE_TARGET)
            )
        column = max(matching, key=len)
        override = rest.removeprefix(f"{column}.")
        if _SHARED_KEY.match(key_of(override)):
            raise UserError(
                f"All the targets share {key_of(override)}, so it cannot be set for {column} "
                f"alone. Try {override}"
            )
        by_column[column].append(override)
    specific = [line for lines in by_column.values() for line in lines]
    for parsed in parse([*plan.overrides, *specific], plan.loader):
        if parsed.is_sweep_override() and _KEY_OF_THE_ROWS.match(parsed.key_or_group):
            raise UserError(
                f"The targets of one model share their data and its split, so a sweep over "
                f"{parsed.key_or_group} cannot be combined with {_COLUMNS}. Run one command for "
                "each value."
            )
    return by_column


def plan_for_target(
    plan: Plan, column: str, overrides: Sequence[str], values: Mapping[str, object]
) -> Plan:
    """Return the plan that trains one target, on its part of the shared split.

    Args:
        plan: The plan of all the targets.
        column: The target.
        overrides: The overrides that the user has given this target.
        values: More values by key, which those overrides take precedence over.
    """
    typed_keys = set(map(key_of, overrides))
    untyped = {key: value for key, value in values.items() if key not in typed_keys}
    return plan.with_overrides([*overrides, *as_overrides({_ONLY: column, **untyped})])


def settings_of_data(plan: Plan) -> Settings:
    """Return settings with a plan's data and target, but whichever model is the default."""
    lines = [
        str(override.input_line)
        for override in parse(plan.overrides, plan.loader)
        if not override.is_sweep_override()
        and not MODEL_KEY_PATTERN.match(override.key_or_group)
        and not override.key_or_group.startswith(("hydra", "explainer", "teacher", "device"))
    ]
    return plan.settings([*lines, "device=cpu"])


def refuse_answering_models(plan: Plan, jobs: Sequence[Sequence[str]]) -> None:
    """Raise a `UserError` if a job for one of several targets has a model such as an LLM."""
    for config in map(plan.run_config, jobs):
        for values in filter(None, (config.values, config.teacher)):
            name = values["model"][PLUGIN_KEY]
            if "answers" in plan.registry.get("model", name).provides:
                raise UserError(
                    f"The model '{name}' cannot be part of a model with several targets, because "
                    "it gives no probabilities and its calls are counted for one target. To try it "
                    f"on the same split, add {_ONLY}=COLUMN"
                )


def naming_the_target(error: UserError, column: str) -> UserError:
    """Return one target's error with the target's name, and with how to give it an option."""
    if "dataset.target_columns" in str(error):  # it is about the list of targets
        return error
    message = f"Target '{column}': {error}"
    if _KEY_OF_ONE_TARGET.search(str(error)):
        message += (
            f"\nTo set an option for this target alone, put {FOR_ONE_TARGET}{column}. before it."
        )
    return UserError(message)
