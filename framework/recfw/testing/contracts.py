"""Runs the rules for each of a plugin's roles."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from recfw.data.dataset import Dataset
from recfw.data.events import COLUMNS
from recfw.errors import RecfwError
from recfw.keywords import check_keywords
from recfw.plugins.options import declared_options
from recfw.plugins.registry import registry
from recfw.roles.capabilities import OPTIONAL_MEMBERS, Capabilities
from recfw.testing import optional, other_roles, stages
from recfw.testing.subject import BrokenContract, Subject, sample

# These run first. If one fails, the other rules would only stumble over the same fault.
FUNDAMENTAL = (
    optional.needs_known_columns,
    optional.uses_known_roles,
    optional.takes_a_known_input,
    stages.gives_one_row_per_query,
)


@check_keywords()
def contract_failures(name: str, options: Mapping[str, Any] | None = None) -> Iterator[str]:
    """A sentence for each rule that a registered plugin breaks, on ratings or on purchases.

    An exception from the plugin's own code is raised with its traceback.

    Args:
        name: The plugin's name. A splitter and a stage that share it are both checked.
        options: Its options, which can make a model small.
    """
    registry().get(name)
    for plugin in (plugin for plugin in registry().all() if plugin.name == name):
        kind = plugin.load()
        for role in plugin.roles:
            own = {
                key: value
                for key, value in (options or {}).items()
                if role != "splitter" or key in declared_options(kind)
            }
            subjects = [Subject(name, role, own, data) for data in _samples_for(kind)]
            for rule in _rules_for(kind, role):
                try:
                    for subject in subjects:
                        rule(subject)
                except (BrokenContract, RecfwError) as error:
                    yield f"{name} ({role}) fails '{rule.__name__.replace('_', ' ')}': {error}"
                    if rule in FUNDAMENTAL:
                        break


@check_keywords()
def check_plugin(name: str, options: Mapping[str, Any] | None = None) -> None:
    """For a test: raise `BrokenContract` with every failure.

    Args:
        name: The plugin's name.
        options: Its options, which can make a model small.
    """
    if failures := list(contract_failures(name, options)):
        raise BrokenContract("\n".join(failures))


def _rules_for(kind: Any, role: str) -> list[Callable[[Subject], None]]:
    """The role's own rules, and those of the optional members that the class has."""
    members = [
        name
        for name, member in OPTIONAL_MEMBERS.items()
        if role in member.roles and getattr(Capabilities(kind), name) is not member.default
    ]
    rules = dict.fromkeys(
        [*other_roles.RULES.get(role, stages.RULES), *(optional.RULES[name] for name in members)]
    )
    return sorted(
        rules, key=lambda rule: FUNDAMENTAL.index(rule) if rule in FUNDAMENTAL else len(FUNDAMENTAL)
    )


def _samples_for(kind: Any) -> list[Dataset]:
    needs = set(Capabilities(kind).needs) & {*COLUMNS, "items"}
    suitable = [
        data
        for data in map(sample, ("ratings", "purchases"))
        if needs <= {"items", *data.events.columns}
    ]
    if not suitable:
        raise RecfwError(
            f"No sample data has all of {', '.join(sorted(needs))}, so nothing was checked."
        )
    return suitable
