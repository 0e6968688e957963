"""`textsweep ui`: the MLflow UI for the store that runs are logged to."""

import argparse

from textsweep.cli.stores import take_tracking
from textsweep.tracking.orphans import close_orphans
from textsweep.tracking.store import Store
from textsweep.tracking.ui_server import serve_ui


def main(arguments: list[str]) -> None:
    """Run `textsweep ui` with the arguments that follow the command's name."""
    description = "Open the MLflow UI on your runs. Only this machine can reach the UI."
    parser = argparse.ArgumentParser("textsweep ui", description=description)
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="tracking.uri=URI",
        help="the MLflow store to open, as for training. tracking.experiment=NAME is also accepted",
    )
    parser.add_argument(
        "--port", type=int, default=5000, help="the port to listen on (default: %(default)s)"
    )
    args = parser.parse_intermixed_args(arguments)
    tracking, others = take_tracking(args.overrides)
    close_orphans(Store.of(tracking))
    if others:
        parser.error(
            "the only overrides that this command takes are tracking.uri and tracking.experiment"
        )
    serve_ui(Store.of(tracking), tracking.experiment, args.port)
