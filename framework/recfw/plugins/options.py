"""A plugin's options are its dataclass fields. This module declares, checks and lists them."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from recfw.errors import RecfwError, suggest
from recfw.plugins.registry import registry

T = TypeVar("T")


def option(
    default: T,
    help: str,
    *,
    least: float | None = None,
    most: float | None = None,
    tune: tuple[float, float] | None = None,
    when: str | None = None,
) -> T:
    """A dataclass field with help text, the values it accepts, and the range worth tuning.

    `when` limits tuning to a goal, to "lists", to "repeats", or to data with that column.
    """
    metadata = {"help": help, "least": least, "most": most, "tune": tune, "when": when}
    return dataclasses.field(default=default, metadata=metadata)


def declared_options(plugin: Any) -> dict[str, dataclasses.Field[Any]]:
    """The options of a plugin class or instance."""
    fields = dataclasses.fields(plugin) if dataclasses.is_dataclass(plugin) else ()
    return {field.name: field for field in fields if field.init and not field.name.endswith("_")}


def options_of(plugin: Any) -> dict[str, Any]:
    return {name: getattr(plugin, name) for name in declared_options(plugin)}


def options_by_plugin(options: Mapping[str, Any] | None) -> defaultdict[str, dict[str, Any]]:
    """Turn `{"rsvd.rank": 64}` into `{"rsvd": {"rank": 64}}`."""
    grouped: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in (options or {}).items():
        plugin, _, name = key.rpartition(".")
        if not plugin:
            raise RecfwError(f"The option {key!r} names no plugin; write it as plugin.{key}.")
        grouped[plugin][name] = value
    return grouped


def create(name: str, options: Mapping[str, Any] | None = None) -> Any:
    """An instance of a registered plugin. Option values may be given as text."""
    kind = registry().get(name).load()
    return kind(**checked(name, kind, options or {}))


def checked(name: str, kind: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options converted to their declared types, or an error that names the wrong one."""
    fields = declared_options(kind)
    values = {}
    for key, given in options.items():
        if key not in fields:
            raise RecfwError(f"{name} has no option {key!r}; {suggest(key, fields)}")
        try:
            values[key] = _convert(given, get_type_hints(kind)[key], fields[key].metadata)
        except ValueError as error:
            raise RecfwError(f"{name}.{key} cannot be {given!r}: {error}.") from None
    return values


def _convert(value: Any, hint: Any, limits: Mapping[str, Any]) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    if isinstance(value, str) and value.lower() == "none" and type(None) in get_args(hint):
        return None
    if get_origin(hint) is tuple and not isinstance(value, list | tuple):
        value = str(value).split(",")
    try:
        config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
        value = TypeAdapter(hint, config=config).validate_python(value)
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].replace("Input", "it")) from None
    least, most = limits.get("least"), limits.get("most")
    for number in value if isinstance(value, tuple) else [value]:
        if None not in (number, least) and number < least:
            raise ValueError(f"it should be at least {least}")
        if None not in (number, most) and number > most:
            raise ValueError(f"it should be at most {most}")
    return value
