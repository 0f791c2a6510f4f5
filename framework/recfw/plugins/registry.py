"""Finds plugins through the `recfw` entry points, and imports one only when it is selected."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

import pluggy

from recfw.errors import PluginError, RecfwError, suggest, warn
from recfw.plugins import hooks
from recfw.plugins.hooks import ROLE_HOOKS, Run, Spec


@dataclass(frozen=True)
class Plugin:
    """A registered plugin. One class may play several roles under one name."""

    name: str
    target: str
    summary: str
    roles: tuple[str, ...]
    package: str
    version: str

    def load(self) -> Any:
        try:
            return resolve_name(self.target)
        except RecfwError:
            raise
        except Exception as error:
            raise PluginError(
                f"The plugin {self.name!r} cannot be imported ({error!r}); "
                f"repair or reinstall {self.package}."
            ) from error


class Registry:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("recfw")
        self._manager.add_hookspecs(hooks)
        self._plugins: dict[str, Plugin] = {}
        self._clashes: dict[str, str] = {}
        self._broken: list[str] = []
        self.failures: dict[str, Exception] = {}

    @property
    def problems(self) -> list[str]:
        return [*self._broken, *self._clashes.values()]

    def discover(self) -> None:
        # pluggy's own loader would let one broken package stop all the others.
        for point in sorted(entry_points(group="recfw"), key=lambda point: point.value):
            with self._surviving(point.name):
                assert point.dist is not None
                self.add(point.load(), point.dist.name, point.dist.version)

    def add(self, module: object, package: str = "local", version: str = "") -> None:
        """Register a module or object that has `@hookimpl` functions."""
        self._manager.register(module)
        for role, hook in ROLE_HOOKS.items():
            for implementation in getattr(self._manager.hook, hook).get_hookimpls():
                if implementation.plugin is module:
                    for spec in implementation.function():
                        self._enter(spec, role, package, version)

    def get(self, name: str) -> Plugin:
        if name in self._clashes:
            raise RecfwError(self._clashes[name])
        if name in self.failures and name not in self._plugins:
            raise PluginError(f"The plugin package {name!r} is broken.") from self.failures[name]
        if name not in self._plugins:
            advice = " ".join([suggest(name, self._plugins), *self._broken])
            raise RecfwError(f"No plugin named {name!r} is installed; {advice}")
        return self._plugins[name]

    def all(self, role: str | None = None) -> list[Plugin]:
        return [plugin for plugin in self._plugins.values() if role in (None, *plugin.roles)]

    def usable(self, role: str) -> dict[str, Any]:
        """Every plugin of a role, imported. A broken one is reported and left out."""
        loaded = {}
        for plugin in self.all(role):
            try:
                loaded[plugin.name] = self.get(plugin.name).load()
            except RecfwError as error:
                warn(str(error))
        return loaded

    def of(self, instance: object) -> Plugin | None:
        """The registration of an instance's class, if it has one."""
        kind = type(instance)
        namesakes = (p for p in self.all() if p.target.endswith(f":{kind.__qualname__}"))
        package = kind.__module__.partition(".")[0]
        return next(
            (p for p in namesakes if p.target.startswith(package) and p.load() is kind), None
        )

    def finish(self, run: Run) -> None:
        """Hand a run to every tracker."""
        for tracker in self._manager.hook.recfw_run_finished.get_hookimpls():
            try:
                tracker.function(run)
            except Exception as error:
                warn(f"The results stand, but {tracker.plugin_name} could not track them: {error}")

    def _enter(self, spec: Spec, role: str, package: str, version: str) -> None:
        new = Plugin(spec.name, spec.target, spec.summary, (), package, version)
        known = self._plugins.setdefault(spec.name, new)
        if known.target == spec.target:
            self._plugins[spec.name] = replace(known, roles=(*known.roles, role))
        else:
            self._clashes[spec.name] = (
                f"Two plugins are named {spec.name!r} ({known.target} and {spec.target}); "
                "rename or uninstall one."
            )

    @contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._broken.append(f"The plugin package {name!r} is broken and left out: {error!r}.")
            self.failures[name] = error
            warn(self._broken[-1])


@cache
def registry() -> Registry:
    """The installed plugins."""
    installed = Registry()
    installed.discover()
    return installed
