from pathlib import Path

import click

from recfw_cli.command import Command


@click.command(cls=Command)
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--token", envvar="RECFW_TOKEN", show_envvar=True, help="Require this bearer token.")
@click.option(
    "--items", type=click.Path(exists=True), help="Today's item attributes, for `where` and `cap`."
)
def serve(model: Path, host: str, port: int, token: str | None, items: str | None) -> None:
    """Answer HTTP requests with the saved MODEL, and switch whenever it is saved again."""
    from recfw_cli.server import run

    run(model, host, port, token, items)
