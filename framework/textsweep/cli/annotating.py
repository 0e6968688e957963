"""`textsweep label --annotator`: a model gives the labels."""

import argparse
from functools import partial

from textsweep.annotation.annotator import ModelAnnotator, labelling_task, open_texts
from textsweep.annotation.label_file import LabelFile
from textsweep.annotation.loop import LabellingLoop
from textsweep.api import embedding
from textsweep.api.second_models import open_second_model
from textsweep.classifier.answering import approve, paid_meter, report_calls, show_dry_run
from textsweep.classifier.asking import limit_calls
from textsweep.data.unlabelled_table import UnlabelledTable
from textsweep.system.errors import counted, listing
from textsweep.system.signals import stopping_on_sigterm
from textsweep.system.terminal import say


def annotate(file: LabelFile, table: UnlabelledTable, args: argparse.Namespace) -> None:
    """Say what the calls will cost, and then label rows until the file holds `args.total`."""
    task = partial(labelling_task, file, table.texts)
    annotator = ModelAnnotator(
        *open_second_model(args.annotator, task, args.tracking_uri, args.device)
    )
    annotator.check(file)
    meter = paid_meter(limit_calls(annotator.predictor, args.max_calls).scorer)
    remaining = open_texts(file, table.texts)
    count = min(args.total - len(file.annotations), len(remaining))
    if count < 1:
        cause = (
            "so there is nothing to do. To add more, raise -n" if remaining else "for every text"
        )
        say(f"{args.output} already has {counted(len(file.annotations), 'row')}, {cause}.")
        return
    if args.dry_run and meter:
        show_dry_run(annotator.quote(remaining, meter, count), meter, "up to ")
    elif args.dry_run:
        print(f"{annotator.name} would label {counted(count, 'text')}, with no paid call.")
    if args.dry_run:
        return
    if meter:
        approve(annotator.quote(remaining, meter, count), meter, "up to ")
    with file.locked():
        file.add_classes(dict.fromkeys(annotator.predictor.target.labels, ""))
    # No person waits for each question, so the learner can afford all the suitable encoders.
    encoders = args.encoder or embedding.encoders_for(table.texts)
    with embedding.embedding_with(encoders, args.device) as embed, stopping_on_sigterm():
        loop = LabellingLoop(file, table.texts, embed)
        try:
            annotator.label(loop, args.total)
        finally:
            if meter:
                report_calls(meter, say)
        loop.refit()
    _say_agreement(loop)


def _say_agreement(loop: LabellingLoop) -> None:
    models = loop.file.models_among(only_random=True)
    if loop.fit and loop.fit.curve and models:
        _, share, low, high = loop.fit.curve[-1]
        say(
            f"A quick model that learns from these labels agrees with {listing(models, 3, 80)} on "
            f"{share:.0%} of {counted(loop.fit.random_rows, 'random text')} (95% interval "
            f"{low:.0%} to {high:.0%}). To review the labels, run this command without --annotator "
            "and -n."
        )
