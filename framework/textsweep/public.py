"""The public names of `textsweep`. Each must be mentioned in the docs."""

from typing import TYPE_CHECKING

from textsweep.api.analyses import Comparison, compare, shares
from textsweep.api.default_encoder import default_encoder
from textsweep.api.discovering import Discovery, discover
from textsweep.api.exporting import export
from textsweep.api.models import evaluate, load, suggest
from textsweep.api.results import SweepResult
from textsweep.api.training import auto, run, sweep
from textsweep.classifier.abstention import Answer
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.multi_classifier import MultiTargetClassifier
from textsweep.data.corpus import Corpus, Split
from textsweep.data.examples import read_columns, read_corpus, read_examples
from textsweep.data.files import decode, open_file, read_lines
from textsweep.data.table_options import TableOptions
from textsweep.plugin.calls import AnswersError, CallMeter, NoAnswer, Quote
from textsweep.plugin.capabilities import (
    ExplainsModel,
    ExplainsTexts,
    Exports,
    GivesAnswers,
    HasAttention,
    HasDistances,
    HasFeatureNames,
    HasGradients,
    HasLengthLimit,
    HasNamedWeights,
    HasSentenceVectors,
    HasTokenTerms,
    HasTokenVectors,
    HasVocabulary,
    HasWeights,
    HasWordVectors,
    IsPaid,
)
from textsweep.plugin.context import Context
from textsweep.plugin.explanation import (
    Attribution,
    Explanation,
    FeatureScore,
    Span,
    TextExplanation,
    WordScore,
)
from textsweep.plugin.hooks import hookimpl
from textsweep.plugin.hub import is_downloaded
from textsweep.plugin.protocols import (
    Embedder,
    Inputs,
    Labelled,
    Model,
    Part,
    Training,
    WordVectors,
)
from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import export_plugin, load_plugin, plugin_class, register
from textsweep.records.result import RunResult
from textsweep.system.atomic import atomic_path
from textsweep.system.cores import thread_count
from textsweep.system.errors import UserError
from textsweep.system.ledger import output_path
from textsweep.targets.once_per_label import fit_each_label
from textsweep.text.documents import Documents
from textsweep.text.tokenizer import Token, Tokenizer
from textsweep.text.word_task import word_contexts

__all__ = [
    "Answer",
    "AnswersError",
    "Attribution",
    "CallMeter",
    "Classifier",
    "Comparison",
    "Context",
    "Corpus",
    "Discovery",
    "Documents",
    "Embedder",
    "ExplainsModel",
    "ExplainsTexts",
    "Explanation",
    "Exports",
    "FeatureScore",
    "GivesAnswers",
    "HasAttention",
    "HasDistances",
    "HasFeatureNames",
    "HasGradients",
    "HasLengthLimit",
    "HasNamedWeights",
    "HasSentenceVectors",
    "HasTokenTerms",
    "HasTokenVectors",
    "HasVocabulary",
    "HasWeights",
    "HasWordVectors",
    "Inputs",
    "IsPaid",
    "Labelled",
    "Model",
    "MultiTargetClassifier",
    "NoAnswer",
    "Part",
    "Quote",
    "Registration",
    "RunResult",
    "Span",
    "Split",
    "SweepResult",
    "TableOptions",
    "TextClassifier",
    "TextExplanation",
    "TextRegressor",
    "Token",
    "Tokenizer",
    "Training",
    "UserError",
    "WordScore",
    "WordVectors",
    "atomic_path",
    "auto",
    "compare",
    "decode",
    "default_encoder",
    "discover",
    "evaluate",
    "export",
    "export_plugin",
    "fit_each_label",
    "hookimpl",
    "is_downloaded",
    "load",
    "load_plugin",
    "open_file",
    "output_path",
    "plugin_class",
    "read_columns",
    "read_corpus",
    "read_examples",
    "read_lines",
    "register",
    "run",
    "shares",
    "suggest",
    "sweep",
    "thread_count",
    "word_contexts",
]

# Import the estimators lazily: they need scikit-learn, which an install for serving may lack.
if TYPE_CHECKING:
    from textsweep.api.estimator import TextClassifier, TextRegressor
else:

    def __getattr__(name: str) -> object:
        if name not in ("TextClassifier", "TextRegressor"):
            raise AttributeError(name)
        from textsweep.api import estimator

        return getattr(estimator, name)
