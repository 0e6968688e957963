"""`textsweep label`: a page on which a person labels texts, chosen by active learning."""

import argparse
from contextlib import suppress
from pathlib import Path

from textsweep.annotation.label_file import LabelFile
from textsweep.cli.arguments import add_unlabelled_input, file_flags
from textsweep.data.class_names import read_classes
from textsweep.data.unlabelled_table import UnlabelledTable, read_unlabelled_table
from textsweep.system.errors import UserError, counted
from textsweep.system.quoting import command_line, override_value
from textsweep.system.signals import stopping_on_sigterm
from textsweep.system.terminal import say


def main(arguments: list[str]) -> None:
    """Run `textsweep label` with the arguments that follow the command's name."""
    args = _parser().parse_args(arguments)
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
    file = LabelFile(args.output, table, is_multilabel=args.multilabel)
    with file.locked():
        if args.classes and not file.classes_path.exists():
            file.add_classes(read_classes((), args.classes, say))
        elif args.classes:  # reading it again would bring back the classes that were renamed
            say(f"Continuing with the classes in {file.classes_path}, which you can edit.")

    with suppress(KeyboardInterrupt), stopping_on_sigterm():  # the normal ways to end
        _serve(file, table, args)
    _say_next_step(file, table, is_text_named=bool(flags.text_columns))


def _parser() -> argparse.ArgumentParser:
    description = (
        "Label texts in the browser. A model learns from each answer, and asks about the texts "
        "that teach it most. Every answer is saved at once, and the same command continues later."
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
    add_unlabelled_input(parser)
    return parser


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


def _say_next_step(file: LabelFile, table: UnlabelledTable, *, is_text_named: bool) -> None:
    with file.locked():
        count = sum(annotation.labels is not None for annotation in file.annotations.values())
    if not count:
        say("No text has been labelled yet.")
        return
    command = ["textsweep", "experiment=auto", f"dataset.path={override_value(file.path)}"]
    if is_text_named:
        names = [file.input_columns[position] for position in table.text_columns]
        command.append(f"dataset.text_column={override_value(names)}")
    say(f"{file.path} has {counted(count, 'label')}. To train a model:\n  {command_line(command)}")
