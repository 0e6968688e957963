"""`textsweep upload`: sends the folder of a run or a sweep to a store that lacks it."""

import argparse
from pathlib import Path

from textsweep.cli.stores import take_tracking
from textsweep.system.terminal import say
from textsweep.tracking.orphans import close_orphans
from textsweep.tracking.store import Store


def main(arguments: list[str]) -> None:
    """Run `textsweep upload` with the arguments that follow the command's name."""
    description = "Log finished folders to MLflow, as after a server was away. Twice does no harm."
    parser = argparse.ArgumentParser("textsweep upload", description=description)
    parser.add_argument(
        "names", nargs="+", metavar="FOLDER", help="and tracking.uri=URI if need be"
    )
    tracking, folders = take_tracking(parser.parse_args(arguments).names)
    close_orphans(Store.of(tracking))
    if not folders:
        parser.error("name the folder of a run or a sweep")

    from textsweep.tracking.uploading import upload_folder

    for folder in folders:
        for result in upload_folder(Path(folder).expanduser().absolute(), tracking):
            say(f"In MLflow as {result.run_id}: {result.name}")
