"""Runs the rules for each of a plugin's roles."""

from collections.abc import Iterator, Mapping
from typing import Any

from recfw.errors import RecfwError
from recfw.plugins.registry import registry
from recfw.testing import others, stages
from recfw.testing.subject import BrokenContract, Subject, sample


def contract_failures(name: str, options: Mapping[str, Any] | None = None) -> Iterator[str]:
    """A sentence for each rule that a registered plugin breaks, on ratings or on purchases.

    An exception from the plugin's own code is raised with its traceback.
    """
    plugin = registry().get(name)
    needs = set(getattr(plugin.load(), "needs", ()))
    suitable = [
        data
        for data in map(sample, ("ratings", "purchases"))
        if needs <= {"items", *data.events.columns}
    ]
    if not suitable:
        raise RecfwError(
            f"No sample data has all of {', '.join(sorted(needs))}, so nothing was checked."
        )
    for role in plugin.roles:
        subjects = [Subject(name, role, options or {}, data) for data in suitable]
        for rule in others.RULES.get(role, stages.RULES):
            try:
                for subject in subjects:
                    rule(subject)
            except (BrokenContract, RecfwError) as error:
                yield f"{name} ({role}) fails '{rule.__name__.replace('_', ' ')}': {error}"
                if rule is stages.gives_one_row_per_query:
                    break  # the other rules would only stumble over the same fault


def check_plugin(name: str, options: Mapping[str, Any] | None = None) -> None:
    """For a test: raises `BrokenContract` with every failure. `options` can make a model small."""
    if failures := list(contract_failures(name, options)):
        raise BrokenContract("\n".join(failures))
