"""Sets up a model that needs no training, outside any run: as an annotator or as a fallback."""

from dataclasses import replace
from pathlib import Path

from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Corpus
from textsweep.plugin.context import Context, new_meter
from textsweep.runs.cache import Cache
from textsweep.runs.cache_folder import writable_cache
from textsweep.runs.features import Tokens
from textsweep.runs.fitting import check_model, gives_answers, is_untrained
from textsweep.runs.goal import Goal
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trainer
from textsweep.settings import Settings
from textsweep.splits.audit import Audit
from textsweep.system.cores import thread_count
from textsweep.system.errors import UserError
from textsweep.system.terminal import say
from textsweep.targets.answer_rule import AnswerRule
from textsweep.targets.target import Target


def untrained_predictor(settings: Settings, target: Target, corpus: Corpus) -> Predictor:
    """Return the model of some settings, ready to answer.

    Args:
        settings: The model and its options.
        target: What it is to predict.
        corpus: The classes' descriptions, any examples in `train`, and any texts in `pool`.

    Raises:
        UserError: If the model needs training, or cannot predict this target.
    """
    if not is_untrained(settings.model):
        raise UserError(
            f"The model '{settings.model.name}' must be trained first. Train it, and give the "
            "folder of its run in place of the overrides."
        )
    check_model(settings.model, target, corpus.source)
    if gives_answers(settings.model):
        target = replace(target, rule=AnswerRule.replacing(target.rule))
    root = writable_cache(settings.host.cache_dir, Path.cwd(), say)
    context = Context(root, settings.host.seed, settings.device, thread_count())
    data, no_cache = Data(corpus, {}, {}, Audit(), ""), Cache(root, 0)
    goal = Goal(target, target.rule.metric, balanced=False, negative_weight=1)
    tokens = Tokens(settings, data, no_cache, context)
    trainer = Trainer(settings, data, goal, tokens, no_cache, new_meter(context))
    return trainer.fit(corpus, context).predictor
