"""`textsweep upload`: sends the folder of a run or a sweep to a store that lacks it."""

import argparse
from pathlib import Path

from textsweep.cli.stores import take_tracking
from textsweep.system.terminal import say
from textsweep.tracking.orphans import close_orphans
from textsweep.tracking.store import Store


def main(arguments: list[str]) -> None:
    """Run `textsweep upload` with the arguments that follow the command's name."""
    description = (
        "Log the folders of finished runs or sweeps to MLflow, for example after the server was "
        "unreachable. It is safe to upload a folder twice."
    )
    parser = argparse.ArgumentParser("textsweep upload", description=description)
    parser.add_argument(
        "names",
        nargs="+",
        metavar="FOLDER",
        help="the folder of a run or a sweep. Add tracking.uri=URI to choose the MLflow store",
    )
    tracking, folders = take_tracking(parser.parse_args(arguments).names)
    close_orphans(Store.of(tracking))
    if not folders:
        parser.error("name the folder of a run or a sweep")

    from textsweep.tracking.uploading import upload_folder

    for folder in folders:
        for result in upload_folder(Path(folder).expanduser().absolute(), tracking):
            say(f"In MLflow as {result.run_id}: {result.name}")
