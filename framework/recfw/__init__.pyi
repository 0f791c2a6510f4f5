from .analysis import analyze
from .composition.blend import blend
from .composition.composing import fit_segmenter
from .data.arrays import Array, Sparse
from .data.blocks import Blocks, BlockSource
from .data.dataset import Dataset
from .data.events import COLUMNS, Events
from .data.info import DatasetInfo
from .data.ledger import Ledger
from .data.profile import profile
from .data.queries import Pairs, Queries
from .data.vocabulary import Vocabulary
from .errors import AmbiguousReading, PluginError, RecfwError, RecfwWarning
from .evaluation.comparison import Comparison, compare
from .evaluation.evaluate import evaluate
from .evaluation.experiment import analyze_experiment
from .evaluation.holdout import Holdout, check_validation
from .evaluation.metrics import Measurement, default_metrics
from .evaluation.promotion import Promotion, promote
from .evaluation.results import Evaluation
from .evaluation.saved import evaluate_saved
from .evaluation.splits import given_split, split
from .evaluation.tuning import FinishedTrial, Tuning, tune, tune_on
from .ingest.appending import append
from .ingest.filters import narrow
from .ingest.loading import load, load_blocks, load_or_open
from .ingest.sources import source_digest
from .ingest.suppression import SuppressionList
from .model.choice import Choice
from .model.histories import Histories
from .model.model import Model, load_model
from .pipeline import Pipeline
from .plugins.hooks import ROLE_HOOKS, Run, Spec, hookimpl
from .plugins.options import create, declared_options, option, options_by_plugin, options_of
from .plugins.registry import Plugin, registry
from .roles.analysis import Analysis, Chart, Findings, Section
from .roles.capabilities import Capabilities
from .roles.context import Change, Context, ItemFilter, Validation
from .roles.evaluator import Evaluator, Lists, Predictions
from .roles.loader import ITEM_FACTS, USER_FACTS, Loader, Log, Reading
from .roles.splitter import Split, SplitSettings, Splitter
from .roles.stages import Part, Predictor, Ranker, Reducer, Rows, Segmenter, Similarity
from .runtime.cluster import Progress, cluster
from .runtime.memory import memory_limit
from .runtime.partitions import Partitions
from .saving.atomic import write_atomically
from .saving.folder import check_model_folder, is_model_folder, lock_model, rollback, versions
from .scoring.scores import Product, Scores
from .updating import forget, update

__all__ = [
    "COLUMNS",
    "ITEM_FACTS",
    "ROLE_HOOKS",
    "USER_FACTS",
    "AmbiguousReading",
    "Analysis",
    "Array",
    "BlockSource",
    "Blocks",
    "Capabilities",
    "Change",
    "Chart",
    "Choice",
    "Comparison",
    "Context",
    "Dataset",
    "DatasetInfo",
    "Evaluation",
    "Evaluator",
    "Events",
    "Findings",
    "FinishedTrial",
    "Histories",
    "Holdout",
    "ItemFilter",
    "Ledger",
    "Lists",
    "Loader",
    "Log",
    "Measurement",
    "Model",
    "Pairs",
    "Part",
    "Partitions",
    "Pipeline",
    "Plugin",
    "PluginError",
    "Predictions",
    "Predictor",
    "Product",
    "Progress",
    "Promotion",
    "Queries",
    "Ranker",
    "Reading",
    "RecfwError",
    "RecfwWarning",
    "Reducer",
    "Rows",
    "Run",
    "Scores",
    "Section",
    "Segmenter",
    "Similarity",
    "Sparse",
    "Spec",
    "Split",
    "SplitSettings",
    "Splitter",
    "SuppressionList",
    "Tuning",
    "Validation",
    "Vocabulary",
    "analyze",
    "analyze_experiment",
    "append",
    "blend",
    "check_model_folder",
    "check_validation",
    "cluster",
    "compare",
    "create",
    "declared_options",
    "default_metrics",
    "evaluate",
    "evaluate_saved",
    "fit_segmenter",
    "forget",
    "given_split",
    "hookimpl",
    "is_model_folder",
    "load",
    "load_blocks",
    "load_model",
    "load_or_open",
    "lock_model",
    "memory_limit",
    "narrow",
    "option",
    "options_by_plugin",
    "options_of",
    "profile",
    "promote",
    "registry",
    "rollback",
    "source_digest",
    "split",
    "tune",
    "tune_on",
    "update",
    "versions",
    "write_atomically",
]
