"""Trains a model as a run does, with no test rows, no folder and no MLflow."""

import tempfile
from dataclasses import replace
from pathlib import Path

from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import from_files, to_files
from textsweep.data.corpus import Corpus
from textsweep.data.limits import check_lengths
from textsweep.data.units import find_copies, with_families
from textsweep.plugin.context import Context, silent
from textsweep.runs.cache import Cache
from textsweep.runs.cache_folder import cache_root
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trainer
from textsweep.runs.trying import try_candidate
from textsweep.settings import Settings
from textsweep.splits.audit import Audit
from textsweep.splits.labels import check_classes
from textsweep.splits.splitting import complete_splits
from textsweep.system.cores import thread_count
from textsweep.system.errors import UserError
from textsweep.system.randomness import preserving_random_state


def fit_predictor(settings: Settings, given: Corpus) -> Predictor:
    """`given` has only train. The cache is used for downloads alone."""
    host = settings.host
    if host.abstain.is_asked:
        raise UserError("An estimator always answers. For abstain.*, use textsweep.auto or sweep.")
    check_classes(given)
    check_lengths(given.train.texts)
    families, every = find_copies(given, host.split.near_copies)
    # With a test split given, only dev is drawn. Nothing reads it here.
    corpus = replace(given, test=given.train.take([0]))
    corpus = complete_splits(corpus, host.split.dev, 0, host.split.seed, families)
    corpus = with_families(corpus, families)
    data = Data(corpus, families, every, Audit(), "")
    with tempfile.TemporaryDirectory() as name, preserving_random_state():
        scratch, root = Path(name), cache_root(host.cache_dir, Path.cwd())
        context = silent(
            Context(root, host.seed, settings.device, thread_count(), bounded_dir=scratch)
        )
        trainer = Trainer.for_data(settings, data, Cache(scratch, 0), context)
        final = try_candidate(trainer, context).final(trainer, context, None)
        # In training an embedder may lean on the scratch folder. A saved one stands alone.
        return from_files(to_files(final.predictor), str(host.device))
