"""Keeps tuning trials in an Optuna study, named after everything that their values depend on."""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from recfw.evaluation.holdout import Holdout
from recfw.evaluation.search_space import Dimension
from recfw.pipeline import Pipeline
from recfw.plugins.options import options_of


def open_study(
    pipeline: Pipeline,
    holdout: Holdout,
    space: Mapping[str, Dimension],
    journal: str | PathLike[str] | None,
) -> Any:
    """A study in memory or in the journal, with any trials that the same search made before."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    name = None
    if journal is not None:
        context, users = holdout.context, holdout.users
        plugins = [*(stage.plugin for stage in pipeline.plan.stages()), holdout.objective.evaluator]
        identity = (
            (
                holdout.train.hash,
                users.ids.to_list(),
                users.truth.indices.tobytes(),
                users.ratings.tobytes(),
            ),
            (
                pipeline.spec,
                pipeline.options,
                space,
                holdout.metric,
                options_of(holdout.objective.evaluator),
            ),
            (context.seed, context.goal, context.repeats, context.validation.relevant),
            (version("recfw"), [_code_digest(type(plugin)) for plugin in plugins]),
        )
        name = hashlib.sha256(repr(identity).encode()).hexdigest()
    # SQLite, since its locks end with a killed process.
    storage = None if journal is None else f"sqlite:///{journal}"
    return optuna.create_study(
        storage=storage, study_name=name, direction="maximize", load_if_exists=True
    )


def _code_digest(kind: type) -> str:
    """A hash of the packages that define a class and its bases, and of its methods as loaded."""
    digest = hashlib.sha256()
    for base in kind.__mro__[:-1]:
        for method in filter(inspect.isfunction, vars(base).values()):
            constants = [c for c in method.__code__.co_consts if isinstance(c, int | float | str)]
            digest.update(
                method.__code__.co_code + repr((method.__code__.co_names, constants)).encode()
            )
        package = sys.modules.get(base.__module__.partition(".")[0])
        if file := getattr(package, "__file__", None):
            is_package = Path(file).name == "__init__.py"
            for path in sorted(Path(file).parent.rglob("*.py")) if is_package else [Path(file)]:
                digest.update(path.read_bytes())
    return digest.hexdigest()
