"""`textsweep serve`: a model over HTTP."""

import argparse
from contextlib import suppress
from functools import partial

from textsweep.api.models import open_model
from textsweep.cli.arguments import add_model
from textsweep.serving.server import TOKEN, serve
from textsweep.system.signals import Terminated, stopping_on_sigterm


def main(arguments: list[str]) -> None:
    """Run `textsweep serve` with the arguments that follow the command's name."""
    description = f"Answer POST /predict. If {TOKEN} is set, requests need it as a bearer token."
    parser = argparse.ArgumentParser("textsweep serve", description=description)
    add_model(parser)
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine alone")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    parser.add_argument("--workers", type=int, default=1, help="processes, each with the model")
    args = parser.parse_args(arguments)
    if args.workers < 1:
        parser.error("--workers must be 1 or more")

    load_model = partial(open_model, args.model, args.tracking_uri, args.device)
    with suppress(Terminated), stopping_on_sigterm():  # SIGTERM is a server's normal way to end
        serve(load_model, args.host, args.port, args.workers)
