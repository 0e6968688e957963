"""`textsweep serve`: a model over HTTP."""

import argparse
from contextlib import suppress

from textsweep.cli.arguments import add_call_options, add_fallback, add_model, model_loader
from textsweep.serving.server import TOKEN, serve
from textsweep.system.signals import Terminated, stopping_on_sigterm


def main(arguments: list[str]) -> None:
    """Run `textsweep serve` with the arguments that follow the command's name."""
    description = (
        f"Serve a model over HTTP, at POST /predict. If the environment variable {TOKEN} is set, "
        "requests must send its value as a bearer token."
    )
    parser = argparse.ArgumentParser("textsweep serve", description=description)
    add_model(parser)
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: %(default)s, which only this machine can reach)",
    )
    parser.add_argument(
        "--port", type=int, default=8000, help="the port to listen on (default: %(default)s)"
    )
    parser.add_argument(
        "--workers",
        type=int,
        default=1,
        help="the number of server processes, each of which loads the model (default: %(default)s)",
    )
    add_fallback(parser)
    add_call_options(parser)
    args = parser.parse_args(arguments)
    if args.workers < 1:
        parser.error("--workers must be 1 or more")

    load_model = model_loader(args)
    with suppress(Terminated), stopping_on_sigterm():  # SIGTERM is a server's normal way to end
        serve(load_model, args.host, args.port, args.workers)
