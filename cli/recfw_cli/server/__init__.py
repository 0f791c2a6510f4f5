"""The HTTP server. Importing this needs the `serve` extra."""

from recfw.errors import needs_extra

with needs_extra("serve"):
    from recfw_cli.server.app import create_app, run
    from recfw_cli.server.service import Settings

__all__ = ["Settings", "create_app", "run"]
