"""The HTTP server. Importing this needs the `serve` extra."""

from recfw.errors import needs_extra

with needs_extra("serve"):
    from recfw_cli.server.app import create_app, run

__all__ = ["create_app", "run"]
