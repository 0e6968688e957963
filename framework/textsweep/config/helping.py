"""`textsweep --help`, without the slow list of config groups that our template has no use for."""

from argparse import Namespace
from typing import Any

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from omegaconf import DictConfig

from textsweep.config.loader import make_loader
from textsweep.config.overrides import check_choices, parse
from textsweep.plugin.registry import Registry


class _Helper(Hydra):
    _lists_groups = False

    def get_help(self, help_cfg: DictConfig, *others: Any, **named: Any) -> str:
        self._lists_groups = "CONFIG_GROUPS" in help_cfg.template
        return super().get_help(help_cfg, *others, **named)

    def format_config_groups(self, *given: Any, **named: Any) -> str:
        return super().format_config_groups(*given, **named) if self._lists_groups else ""


def print_help(args: Namespace) -> None:
    loader = make_loader(args.config_dir or args.config_path, Registry())
    parsed = parse(args.overrides, loader)
    check_choices(parsed, loader)
    args.overrides = [str(override.input_line) for override in parsed]
    _Helper("textsweep", loader).app_help(args.config_name or "config", get_args_parser(), args)
