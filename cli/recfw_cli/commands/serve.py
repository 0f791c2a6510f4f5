from pathlib import Path
from typing import Any

import click

from recfw import RecfwError
from recfw_cli import flags
from recfw_cli.command import Command
from recfw_storage.store import Store


@click.command(cls=Command)
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--token", envvar="RECFW_TOKEN", show_envvar=True, help="Require this bearer token.")
@click.option(
    "--items", type=click.Path(exists=True), help="Today's item attributes, and new items."
)
@flags.rules
@click.option(
    "--data",
    metavar="NAME",
    help="The stored set that live events belong to. [default: the model's, or else live]",
)
@click.option(
    "--log",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Append what was shown, as JSON Lines.",
)
@click.option(
    "--split", metavar="A,B", help="The models' shares of the users, as 90,10. [default: equal]"
)
@flags.store
def serve(
    models: tuple[str, ...],
    host: str,
    port: int,
    split: str | None,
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
    run(Settings(named, _shares(split, len(named)), store=Store(store), **given), host, port)


def _named(model: str) -> tuple[str, Path]:
    name, sign, folder = model.partition("=")
    return (
        (name, Path(folder))
        if sign and not Path(model).exists()
        else (Path(model).absolute().name, Path(model))
    )


def _shares(split: str | None, count: int) -> list[float]:
    if split is None:
        return []
    shares = [click.FloatRange(0, 1e9, min_open=True)(part) for part in split.split(",")]
    if len(shares) != count:
        raise RecfwError(f"--split needs a share for each of the {count} models, as 90,10.")
    return shares
