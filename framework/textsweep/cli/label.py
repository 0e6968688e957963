"""`textsweep label`: a person or a model labels texts, which active learning chooses."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from textsweep.annotation.label_file import LabelFile, classes_path_of
from textsweep.cli.arguments import (
    add_call_options,
    add_tracking_uri,
    add_unlabelled_input,
    file_flags,
)
from textsweep.data.class_names import read_classes
from textsweep.data.files import STDIN
from textsweep.data.unlabelled_table import UnlabelledTable, read_unlabelled_table
from textsweep.system.errors import UserError, counted
from textsweep.system.quoting import command_line, override_value
from textsweep.system.signals import stopping_on_sigterm
from textsweep.system.terminal import say


def main(arguments: list[str]) -> None:
    """Run `textsweep label` with the arguments that follow the command's name."""
    args = _parse(arguments)
    flags = file_flags(args)
    if args.output.suffix.lower() != ".csv" or args.output.is_dir():
        raise UserError(f"Cannot write {args.output}. Name a file that ends in .csv.")
    if args.output.resolve().is_relative_to(args.input.resolve()):
        raise UserError(f"{args.output} is the input, or is inside it. Name another file with -o.")
    table = read_unlabelled_table(
        args.input,
        flags.text_columns,
        say,
        encoding=flags.encoding,
        sheet=flags.sheet,
        dialect=flags.dialect,
    )
    with _output_path(args) as output:
        file = LabelFile(output, table, is_multilabel=args.multilabel)
        with file.locked():
            if args.classes and not file.classes_path.exists():
                file.add_classes(read_classes((), args.classes, say))
            elif args.classes:  # reading it again would bring back the classes that were renamed
                say(f"Continuing with the classes in {file.classes_path}, which you can edit.")
        if args.annotator:
            from textsweep.cli.annotating import annotate

            annotate(file, table, args)
        else:
            with suppress(KeyboardInterrupt), stopping_on_sigterm():  # the normal ways to end
                _serve(file, table, args)
    if not args.dry_run:
        _say_next_step(file, table, args)


@contextmanager
def _output_path(args: argparse.Namespace) -> Iterator[Path]:
    """Yield the file of labels or, for a dry run, a temporary copy of that file and its classes."""
    if not args.dry_run:
        yield args.output
        return
    with tempfile.TemporaryDirectory() as scratch:
        for path in filter(Path.exists, (args.output, classes_path_of(args.output))):
            shutil.copy(path, scratch)
        yield Path(scratch, args.output.name)


def _parse(arguments: list[str]) -> argparse.Namespace:
    description = (
        "Label texts in the browser, or with --annotator. A model learns from each answer, and "
        "asks about the texts that teach it most. "
        "Every answer is saved at once, and the same command continues later."
    )
    parser = argparse.ArgumentParser("textsweep label", description=description)
    add = parser.add_argument
    add(
        "--classes",
        metavar="FILE",
        type=Path,
        help="the classes to start with, such as classes.csv from textsweep discover. You can also "
        "add classes on the page",
    )
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("labels.csv"),
        help="the CSV file of labels, which is continued if it exists (default: %(default)s)",
    )
    add("--multilabel", action="store_true", help="allow several labels, or none, for each text")
    add(
        "--port",
        type=int,
        default=8001,
        help="the port to listen on; 0 takes any free port (default: %(default)s)",
    )
    add(
        "--annotator",
        metavar="MODEL",
        help="let a model give the labels, in place of the page: 'model=llm model.name=NAME', or a "
        "saved model",
    )
    add(
        "-n",
        metavar="ROWS",
        dest="total",
        type=int,
        help="with --annotator, the number of rows that the file of labels should hold in the end",
    )
    add_call_options(parser, dry_run=True)
    add_tracking_uri(parser)
    add_unlabelled_input(parser)
    args = parser.parse_args(arguments)
    if args.annotator and (args.total is None or args.total < 1):
        parser.error("--annotator needs the number of rows to label, such as -n 500")
    if not args.annotator and (args.total is not None or args.dry_run):
        parser.error("-n and --dry-run need --annotator")
    return args


def _serve(file: LabelFile, table: UnlabelledTable, args: argparse.Namespace) -> None:
    import uvicorn

    from textsweep.annotation.loop import LabellingLoop
    from textsweep.annotation.page import LabellingPage, make_app
    from textsweep.api.embedding import embedding_with, encoders_for
    from textsweep.serving.listening import listen

    encoders = args.encoder or encoders_for(table.texts)[:1]  # the fastest, since a person waits
    with (
        listen("127.0.0.1", args.port) as listener,
        embedding_with(encoders, args.device) as embed,
    ):
        page = LabellingPage(LabellingLoop(file, table.texts, embed))
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            make_app(page, port), access_log=False, log_level="warning", ws="none", lifespan="off"
        )
        say(
            f"Open http://127.0.0.1:{port} to label the texts. Press Ctrl-C here when you are done."
        )
        try:
            uvicorn.Server(config).run([listener])
        finally:
            page.close()


def _say_next_step(file: LabelFile, table: UnlabelledTable, args: argparse.Namespace) -> None:
    with file.locked():
        count = sum(annotation.labels is not None for annotation in file.annotations.values())
    if not count:
        say("No text has been labelled yet.")
        return
    command = ["textsweep", "experiment=auto", f"dataset.path={override_value(file.path)}"]
    if args.annotator and not file.is_multilabel:  # a model can learn from these too
        command.append(f"dataset.classes_path={override_value(file.classes_path)}")
        if len(file.annotations) < len(table.texts) and args.input is not STDIN:
            command.append(f"dataset.pool_path={override_value(args.input)}")
    if args.text_column:
        names = [file.input_columns[position] for position in table.text_columns]
        command.append(f"dataset.text_column={override_value(names)}")
    say(f"{file.path} has {counted(count, 'label')}. To train a model:\n  {command_line(command)}")
