from pathlib import Path
from typing import Any

import click

from recfw import RecfwError
from recfw_cli import flags
from recfw_cli.command import Command
from recfw_storage.store import Store


def _shares(context: click.Context, option: click.Parameter, given: str | None) -> list[float]:
    kind: Any = click.FloatRange(0, 1e9, min_open=True)
    return [kind.convert(part, option, context) for part in given.split(",")] if given else []


@click.command(cls=Command)
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="To listen on."
)
@click.option("--token", envvar="RECFW_TOKEN", show_envvar=True, help="Require this bearer token.")
@flags.together(flags.todays_items, flags.rules)
@click.option(
    "--data",
    metavar="NAME",
    help="The stored set that live events belong to. [default: the model's, or else live]",
)
@click.option("--log", type=flags.FILE, help="Append what was shown, as JSON Lines.")
@click.option(
    "--split",
    "shares",
    metavar="A,B",
    callback=_shares,
    help="The models' shares of the users, as 90,10. [default: equal]",
)
@flags.store
def serve(
    models: tuple[str, ...],
    host: str,
    port: int,
    shares: list[float],
    store: str | None,
    **given: Any,
) -> None:
    """Answer HTTP requests with the saved MODEL, and switch whenever it is saved again.

    With several, each as FOLDER or NAME=FOLDER, every user keeps getting one of them.
    """
    from recfw_cli.server import Settings, run

    named = dict(map(_named, models))
    if len(named) < len(models):
        raise RecfwError("Two models have one name; give each as NAME=FOLDER.")
    if shares and len(shares) != len(named):
        raise RecfwError(f"--split needs a share for each of the {len(named)} models, as 90,10.")
    run(Settings(named, shares, store=Store(store), **given), host, port)


def _named(model: str) -> tuple[str, Path]:
    name, sign, folder = model.partition("=")
    if sign and not Path(model).exists():
        return name, Path(folder)
    return Path(model).absolute().name, Path(model)
