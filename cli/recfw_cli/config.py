"""Config files: TOML with the command's long option names as keys."""

import tomllib
from collections.abc import Iterator, Mapping
from os.path import exists
from pathlib import Path
from typing import Any

import click
import tomli_w

from recfw import RecfwError
from recfw.errors import suggest, without_passwords
from recfw_cli.overwrites import OUTPUTS
from recfw_cli.terminal import printable
from recfw_loaders.text import as_utf8

PATHS = ("data", "items", "users", "test", "history", "validation")
NOT_REPEATED = (*OUTPUTS, "as_json", "no_track", "log_report", "log_model", "debug")


def read_configs(context: click.Context, _: click.Parameter, paths: tuple[Path, ...]) -> None:
    """Makes the files' values the command's defaults, so that the command line overrides them.

    Several files add up, as the tuned pipelines of a comparison do, and must not disagree.
    """
    parameters, settled, defaults = _by_key(context.command), dict[str, Any](), dict[str, Any]()
    context.default_map = defaults
    for path in paths:
        for key, value in _entries(context, path):
            name, multiple = str(parameters[key].name), parameters[key].multiple
            if key == "data" and not multiple and isinstance(value, list) and len(value) > 1:
                raise click.BadParameter(
                    printable(f"{path} has several data sets, as only `recfw compare` takes.")
                )
            typed = _as_typed(value, multiple)
            if isinstance(value, dict):
                stated = dict(entry.split("=", 1) for entry in typed)
            else:
                stated = {} if multiple and key == "plugins" else {key: typed}
            for setting, own in stated.items():
                if settled.setdefault(setting, own) != own:
                    raise click.BadParameter(printable(f"the files disagree on {setting}."))
            defaults[name] = [*dict.fromkeys(defaults.get(name, []) + typed)] if multiple else typed


def _entries(context: click.Context, path: Path) -> Iterator[tuple[str, Any]]:
    try:
        values = tomllib.loads(as_utf8(str(path), path.read_bytes(), None).decode())
    except (RecfwError, tomllib.TOMLDecodeError) as error:
        raise click.BadParameter(printable(f"{path} is not valid TOML: {error}.")) from error
    known = _by_key(context.command)
    for written, value in values.items():
        key = written.strip().lower().replace("_", "-")
        if key in known:
            yield key, value
        elif key not in _all_keys(context):  # another command's key, as a saved config has, is fine
            raise click.BadParameter(
                printable(f"{written!r} is not an option; {suggest(key, known)}")
            )


def config_text(command: click.Command, flags: Mapping[str, Any]) -> str:
    """The config that repeats a run, from any folder."""
    values = {}
    for key, parameter in _by_key(command).items():
        value = flags.get(str(parameter.name))
        if parameter.name in NOT_REPEATED or value in (None, (), {}):
            continue
        if key in (*PATHS, "store"):
            value = list(map(_absolute, value)) if isinstance(value, tuple) else _absolute(value)
        if isinstance(value, dict):
            value = {name: "none" if held is None else held for name, held in value.items()}
        values[key] = value
    return tomli_w.dumps(values)


def _absolute(source: str) -> str:
    return str(Path(source).resolve()) if exists(source) else without_passwords(source)  # noqa: PTH110 (never raises)


def _by_key(command: click.Command) -> dict[str, click.Parameter]:
    return {
        p.opts[0].lstrip("-"): p
        for p in command.params
        if isinstance(p, click.Option) and p.expose_value
    }


def _all_keys(context: click.Context) -> set[str]:
    root = context.find_root()
    assert isinstance(root.command, click.Group)
    commands = (root.command.get_command(root, name) for name in root.command.list_commands(root))
    return {key for command in commands if command for key in _by_key(command)}


def _as_typed(value: Any, multiple: bool) -> Any:
    """A TOML value as it would be typed on the command line."""
    if isinstance(value, dict):
        return list(_assignments(value))
    if multiple:
        return [_as_typed(one, False) for one in (value if isinstance(value, list) else [value])]
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _assignments(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={_as_typed(value, False)}"
