"""Listening for browsers."""

import socket

import uvicorn
from starlette.types import ASGIApp

from stevo_plugin.errors import SetupError
from stevo_plugin.web.review.guard import Access


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise SetupError(
            f"Cannot listen on {host}, port {port} ({error}). Choose another --host or --port; "
            "--port 0 picks a free one."
        ) from error


def address_of(host: str, port: int, access: Access) -> str:
    """What to open in a browser."""
    if host in ("", "0.0.0.0", "::"):
        host = socket.gethostname()
    query = f"?token={access.token}" if access.token else ""
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"


def server_of(app: ASGIApp) -> uvicorn.Server:
    # An access log would record the token.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=3
    )
    return uvicorn.Server(config)
