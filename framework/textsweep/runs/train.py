"""The one entry point to training. The command line and the Python API both end up here."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, overload

from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import from_files, to_files
from textsweep.data.corpus import Corpus
from textsweep.data.units import find_copies, with_families
from textsweep.plugin.context import Context, silent
from textsweep.plugin.registry import Registry
from textsweep.records.job import Job
from textsweep.runs.cache import Cache
from textsweep.runs.cache_folder import cache_root
from textsweep.runs.fitting import gives_answers
from textsweep.runs.loading import Data, check_corpus
from textsweep.runs.trainer import Trainer
from textsweep.runs.trial import Trial
from textsweep.runs.validation import validate_model
from textsweep.settings import Settings
from textsweep.splits.audit import Audit
from textsweep.splits.splitting import complete_splits
from textsweep.system.cores import thread_count
from textsweep.system.errors import UserError
from textsweep.system.randomness import preserving_random_state

if TYPE_CHECKING:
    from textsweep.runs.job import Finished


@dataclass(frozen=True)
class Output:
    """Where a run is recorded.

    Attributes:
        job: The run's folder and MLflow store, and its place in a sweep.
        registry: Its plugins' life-cycle hooks are told about the run.
        publish: Called once the folder is complete, to move it to its final place.
    """

    job: Job
    registry: Registry
    publish: Callable[[], None] | None = None


@overload
def train(settings: Settings, corpus: Corpus) -> Predictor: ...


@overload
def train(
    settings: Settings, corpus: Corpus | None = None, *, output: Output, trial: Trial | None = None
) -> "Finished": ...


def train(
    settings: Settings,
    corpus: Corpus | None = None,
    *,
    output: Output | None = None,
    trial: Trial | None = None,
) -> "Predictor | Finished":
    """Train one model.

    Args:
        settings: The plugins and every option, as `RunConfig.settings` gives them.
        corpus: The examples. With an `output`, None leaves it to `settings.dataset` to read them.
        output: Where to record the run, which is then also tested, explained, saved and tracked.
            Without it, no rows are held out for test, and nothing is written.
        trial: The validation results, if a search already has them. Only the final fit remains.

    Returns:
        With an `output`, the run's result. Otherwise the trained model.

    Raises:
        UserError: If the settings do not suit the data.
    """
    if output is None:
        assert corpus is not None
        return _train_in_memory(settings, corpus)

    from textsweep.runs.job import run_job  # with its plots, which an estimator has no use for

    if corpus is not None:
        settings = _with_corpus(settings, corpus)
    return run_job(settings, output.job, output.registry, output.publish, trial)


def _with_corpus(settings: Settings, corpus: Corpus) -> Settings:
    """Return settings whose dataset plugin gives this corpus, and reads no file."""
    in_memory = replace(
        settings.dataset.registration, target=lambda options, context: corpus, provides=(), files=()
    )
    return replace(settings, dataset=replace(settings.dataset, registration=in_memory))


def _train_in_memory(settings: Settings, unsplit: Corpus) -> Predictor:
    """Train on a corpus that has only train. The cache is used for pretrained models alone."""
    host = settings.host
    if host.abstain.is_asked:
        raise UserError(
            "An estimator always answers, so it does not take the abstain.* options. Use "
            "textsweep.auto or textsweep.sweep."
        )
    check_corpus(unsplit)
    families, all_families = find_copies(unsplit, host.split.near_copies)
    # With a test split given, only dev is drawn. Nothing reads it here.
    corpus = replace(unsplit, test=unsplit.train.take([0]))
    corpus = complete_splits(corpus, host.split.dev, 0, host.split.seed, families)
    corpus = with_families(corpus, families)
    data = Data(corpus, families, all_families, Audit(), "")
    with tempfile.TemporaryDirectory() as name, preserving_random_state():
        scratch, root = Path(name), cache_root(host.cache_dir, Path.cwd())
        context = silent(
            Context(root, host.seed, settings.device, thread_count(), bounded_dir=scratch)
        )
        trainer = Trainer.for_data(settings, data, Cache(scratch, 0), context)
        if gives_answers(settings.model):  # there is nothing to choose on validation rows
            predictor = trainer.fit(corpus, context, with_dev=True).predictor
        else:
            predictor = validate_model(trainer, context).final(trainer, context, None).predictor
        # In training, an embedder may use files in the scratch folder. A reloaded one does not.
        return from_files(to_files(predictor), str(host.device))
