"""Listening for browsers, and who may reach the server: the Host and Origin checks, and the token."""

import hashlib
import ipaddress
import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stevo_plugin.errors import SetupError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    """Without a token, only this machine's browsers are served."""

    token: str | None = None
    names: frozenset[str] = frozenset()

    @classmethod
    def for_address(cls, host: str, allowed_names: Sequence[str] = (), token: str | None = None) -> "Access":
        """A further name means a proxy, through which others reach even a loopback address."""
        if is_loopback(host) and not allowed_names and not token:
            return cls()
        names = frozenset(name.lower() for name in (host, socket.gethostname(), *allowed_names) if name)
        return cls(token or secrets.token_urlsafe(24), names)

    def accepts_host(self, header: str) -> bool:
        """Only a name can be rebound to this machine by another site. Any port passes, for SSH tunnels."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) or (self.token is not None and (name in self.names or bool(_address(name))))


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class AccessMiddleware:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        interception = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (interception or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._access.accepts_host(host):
            return PlainTextResponse("Unknown host name. Start the server with --allow-host NAME.", 403)
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        return _check_token(request, self._access.token) if self._access.token else None


def _check_token(request: Request, token: str) -> Response | None:
    def matches(given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), token.encode())

    # Cookies ignore ports, so two servers on one machine need different names.
    cookie = f"stevo_review_{hashlib.sha256(token.encode()).hexdigest()[:8]}"
    if matches(request.query_params.get("token", "")):
        rest = request.url.remove_query_params("token").query
        response = RedirectResponse(f"/?{rest}" if rest else "/", 303)
        response.set_cookie(cookie, token, httponly=True, samesite="lax")
        return response
    if matches(request.cookies.get(cookie, "")):
        return None
    return PlainTextResponse("Open the whole address that the server printed, with its token.", 401)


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
