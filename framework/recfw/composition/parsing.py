"""Reads a list of plugin names or instances as stages, each with its role, weight and options."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from recfw.composition.plan import Stage
from recfw.errors import RecfwError, suggest
from recfw.plugins.options import convert_options, create, declared_options, options_by_plugin
from recfw.plugins.registry import Plugin, registry
from recfw.roles.stages import STAGE_METHODS


def parse(plugins: Any, ends_in: str = "ranker") -> list[Stage]:
    """The stages of a comma-separated text, or of a list of names, classes and instances.

    A plugin with several roles takes the one that its position calls for; the last, `ends_in`.
    """
    entries = _split_at_commas(plugins) if isinstance(plugins, str) else plugins
    entries = entries if isinstance(entries, Sequence) else [entries]
    entries = [entry for entry in entries if not isinstance(entry, str) or entry.strip()]
    if not entries:
        raise RecfwError("No plugins are given; name some, such as hdbscan,rsvd,pearson.")
    stages: list[Stage] = []
    for entry in reversed(entries):
        entry, inline = _without_options(entry) if isinstance(entry, str) else (entry, {})
        name, roles, plugin, weight = _resolve(entry)
        preferred = ["segmenter", "ranker"] if stages else [ends_in]
        if stages and stages[0].role in ("similarity", "segmenter"):
            preferred.insert(0, "reducer")
        role = next((role for role in preferred if role in roles), roles[0])
        if not _has_method_of(plugin, role):
            raise RecfwError(
                f"{name} is registered as a {role}, and has no {STAGE_METHODS[role]} method."
            )
        if weight != 1 and role != "ranker" and (stages or role != "similarity"):
            raise RecfwError(f"{name} is a {role}; only rankers take a weight.")
        stages.insert(
            0, replace(_configured(Stage(name, role, plugin, weight), inline), inline=tuple(inline))
        )
    return stages


def configure(
    stages: list[Stage], options: Mapping[str, Any] | None, also: Iterable[str] = ()
) -> list[Stage]:
    """The stages with their options set. An option for a plugin not among them or `also` is an
    error."""
    grouped, names = options_by_plugin(options), {*also, *(stage.name for stage in stages)}
    for unknown in grouped.keys() - names:
        raise RecfwError(
            f"An option is set for {unknown!r}, which is not among the plugins; "
            + suggest(unknown, names)
        )
    return [_configured(stage, grouped[stage.name]) for stage in stages]


def split_label(plugins: Any) -> tuple[str | None, Any]:
    """The name and the plugin list of a named variant, such as `few=item-knn(neighbors=5)`."""
    found = (
        re.fullmatch(r"([^=()]+)=(.*)", plugins, re.DOTALL) if isinstance(plugins, str) else None
    )
    return (found[1].strip(), found[2]) if found else (None, plugins)


def _split_at_commas(text: str) -> list[str]:
    """Split at the commas that are outside all brackets."""
    entries, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            entries.append("")
        else:
            entries[-1] += character
    if depth:
        raise RecfwError(f"The brackets in {text!r} do not match; write it as ease(dropout=0.5).")
    return entries


def _without_options(entry: str) -> tuple[str, dict[str, str]]:
    """`ease(dropout=1):2` as `ease:2`, and the options. Several values go in brackets."""
    if not (found := re.fullmatch(r"([^(]*)\((.*)\)(\s*:.*|\s*)", entry, re.DOTALL)):
        return entry, {}
    options = {}
    for assignment in filter(str.strip, _split_at_commas(found[2])):
        name, equals, value = assignment.partition("=")
        if not equals:
            raise RecfwError(
                f"{assignment.strip()!r} sets no option; write it as ease(dropout=0.5)."
            )
        options[name.strip().lower()] = value.strip().strip("[]()'\"")
    return found[1] + found[3], options


def _resolve(entry: Any) -> tuple[str, list[str], Any, float]:
    """An entry's name, possible roles, instance and weight."""
    if isinstance(entry, str):
        name, weight = _name_and_weight(entry)
        registered: Plugin | None = registry().get(name)
        plugin = None
    else:
        plugin, weight = entry() if isinstance(entry, type) else entry, 1.0
        registered = registry().of(plugin)
    if registered is None:  # only a class without a registration is known by its methods
        name = type(plugin).__name__.lower()
        if roles := [role for role in STAGE_METHODS if _has_method_of(plugin, role)]:
            return name, roles, plugin, weight
        raise RecfwError(
            f"{name} cannot be a stage; give it one of {', '.join(STAGE_METHODS.values())}."
        )
    if not (roles := [role for role in registered.roles if role in STAGE_METHODS]):
        raise RecfwError(
            f"{registered.name} is not a stage of a pipeline; its role is {registered.roles[0]}."
        )
    return registered.name, roles, create(registered.name) if plugin is None else plugin, weight


def _has_method_of(plugin: Any, role: str) -> bool:
    return callable(getattr(plugin, STAGE_METHODS[role], None))


def _name_and_weight(entry: str) -> tuple[str, float]:
    name, _, text = (part.strip() for part in entry.partition(":"))
    try:
        weight = float(text or 1)
    except ValueError:
        weight = math.nan
        if text.isidentifier() and name.lower() not in [plugin.name for plugin in registry().all()]:
            raise RecfwError(
                f"{entry.strip()} looks like a class, and plugins are selected by name; make it a "
                "package with `recfw plugins new NAME` and install that, or in Python pass an "
                f"instance, as in recfw.Pipeline([{text}()])."
            ) from None
    if not 0 < weight < math.inf:
        raise RecfwError(f"{text!r} is no weight; write a positive number, as in popular:0.3.")
    return name.lower(), weight


def _configured(stage: Stage, options: Mapping[str, Any]) -> Stage:
    plugin = copy(stage.plugin)
    # NumPy refuses negative powers of integers, so Ease(discount=1) must mean 1.0.
    for name, field in declared_options(plugin).items():
        if field.type in (float, float | None) and type(getattr(plugin, name)) is int:
            vars(plugin)[name] = float(getattr(plugin, name))
    options = {name: value for name, value in options.items() if name not in stage.inline}
    vars(plugin).update(convert_options(stage.name, type(plugin), options))
    return replace(stage, plugin=plugin)
