from .analysis import Analysis, Findings, analyze
from .data.appending import append
from .data.arrays import Array, Sparse
from .data.dataset import Dataset
from .data.events import COLUMNS, Events
from .data.filters import narrow
from .data.ledger import Ledger
from .data.loading import fingerprint, load
from .data.meanings import kind_of, weights_of
from .data.profile import profile
from .data.queries import Pairs, Queries
from .data.reading import ITEM_FACTS, USER_FACTS, Loader, Log, Reading
from .data.vocabulary import Vocabulary
from .distributing import Progress, cluster
from .errors import PluginError, RecfwError, RecfwWarning, needs_extra, some, suggest, warn
from .evaluation.comparison import Comparison, compare
from .evaluation.evaluate import Evaluation, evaluate
from .evaluation.holdout import Holdout
from .evaluation.results import Evaluator, Lists, Predictions
from .evaluation.sitting import default_metrics
from .evaluation.splits import Split, given_split, split
from .evaluation.tuning import Tuning, search, tune
from .pipeline.blend import blend
from .pipeline.choice import Choice
from .pipeline.model import Model, load_model
from .pipeline.pipeline import Pipeline
from .pipeline.roles import (
    Change,
    Context,
    Part,
    Predictor,
    Ranker,
    Reducer,
    Rows,
    Segmenter,
    Similarity,
)
from .pipeline.stages import fit_segmenter
from .pipeline.updating import update
from .plugins.hooks import ROLE_HOOKS, Run, Spec, hookimpl
from .plugins.options import by_plugin, create, declared, option, options_of
from .plugins.registry import Plugin, registry
from .saving.folder import check_destination, replacing, versions
from .toolkit.scores import Product, Scores

__all__ = [
    "COLUMNS",
    "ITEM_FACTS",
    "ROLE_HOOKS",
    "USER_FACTS",
    "Analysis",
    "Array",
    "Change",
    "Choice",
    "Comparison",
    "Context",
    "Dataset",
    "Evaluation",
    "Evaluator",
    "Events",
    "Findings",
    "Holdout",
    "Ledger",
    "Lists",
    "Loader",
    "Log",
    "Model",
    "Pairs",
    "Part",
    "Pipeline",
    "Plugin",
    "PluginError",
    "Predictions",
    "Predictor",
    "Product",
    "Progress",
    "Queries",
    "Ranker",
    "Reading",
    "RecfwError",
    "RecfwWarning",
    "Reducer",
    "Rows",
    "Run",
    "Scores",
    "Segmenter",
    "Similarity",
    "Sparse",
    "Spec",
    "Split",
    "Tuning",
    "Vocabulary",
    "analyze",
    "append",
    "blend",
    "by_plugin",
    "check_destination",
    "cluster",
    "compare",
    "create",
    "declared",
    "default_metrics",
    "evaluate",
    "fingerprint",
    "fit_segmenter",
    "given_split",
    "hookimpl",
    "kind_of",
    "load",
    "load_model",
    "narrow",
    "needs_extra",
    "option",
    "options_of",
    "profile",
    "registry",
    "replacing",
    "search",
    "some",
    "split",
    "suggest",
    "tune",
    "update",
    "versions",
    "warn",
    "weights_of",
]
