"""The flags that print a config and run nothing: `--help`, `--cfg` and `--info`."""

from argparse import Namespace
from typing import Any

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from omegaconf import DictConfig

from textsweep.config.loader import make_loader
from textsweep.config.overrides import check_choices, parse
from textsweep.plugin.registry import Registry


class _HydraWithFastHelp(Hydra):
    """Skips the slow list of config groups, unless the help's template shows it."""

    _lists_groups = False

    def get_help(self, help_cfg: DictConfig, *args: Any, **kwargs: Any) -> str:
        self._lists_groups = "CONFIG_GROUPS" in help_cfg.template
        return super().get_help(help_cfg, *args, **kwargs)

    def format_config_groups(self, *args: Any, **kwargs: Any) -> str:
        return super().format_config_groups(*args, **kwargs) if self._lists_groups else ""


def print_config(args: Namespace) -> None:
    """Print what the flags ask for, with the overrides read exactly as a run reads them."""
    name = args.config_name or "config"
    loader = make_loader(args.config_dir or args.config_path, Registry())
    parsed = parse(loader.strip_redundant_plus(name, args.overrides), loader)
    check_choices(parsed, loader)
    args.overrides = [str(override.input_line) for override in parsed]
    hydra = _HydraWithFastHelp("textsweep", loader)
    if args.help:
        hydra.app_help(name, get_args_parser(), args)
    elif args.cfg:
        hydra.show_cfg(name, args.overrides, args.cfg, args.package, args.resolve)
    else:
        hydra.show_info(args.info, name, args.overrides)
