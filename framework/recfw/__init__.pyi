from .analysis import Analysis, Findings, analyze
from .data.arrays import Array, Scores, Sparse
from .data.dataset import Dataset
from .data.events import COLUMNS
from .data.ledger import Ledger
from .data.loading import fingerprint, load
from .data.queries import Pairs, Queries
from .data.reading import ITEM_FACTS, USER_FACTS, Loader, Log, Reading
from .data.vocabulary import Vocabulary
from .errors import RecfwError, RecfwWarning, some, suggest, warn
from .evaluation.evaluate import Evaluation, evaluate
from .evaluation.results import Evaluator, Lists, Predictions
from .evaluation.splits import Split, split
from .pipeline.model import Model, load_model
from .pipeline.pipeline import Pipeline
from .pipeline.roles import Context, Predictor, Progress, Ranker, Reducer, Rows, Segmenter, Similarity
from .plugins.hooks import Run, Spec, hookimpl
from .plugins.options import create, declared, option, options_of
from .plugins.registry import Plugin, registry
from .saving.folder import check_destination, replacing, versions

__all__ = ['Analysis', 'Array', 'COLUMNS', 'Context', 'Dataset', 'Evaluation', 'Evaluator', 'Findings', 'ITEM_FACTS', 'Ledger', 'Lists', 'Loader', 'Log', 'Model', 'Pairs', 'Pipeline', 'Plugin', 'Predictions', 'Predictor', 'Progress', 'Queries', 'Ranker', 'Reading', 'RecfwError', 'RecfwWarning', 'Reducer', 'Rows', 'Run', 'Scores', 'Segmenter', 'Similarity', 'Sparse', 'Spec', 'Split', 'USER_FACTS', 'Vocabulary', 'analyze', 'check_destination', 'create', 'declared', 'evaluate', 'fingerprint', 'hookimpl', 'load', 'load_model', 'option', 'options_of', 'registry', 'replacing', 'some', 'split', 'suggest', 'versions', 'warn']
