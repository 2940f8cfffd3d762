import socket

import pytest


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """The hub client fixes its default address when it is imported, which may be before any fixture runs."""
    look_up = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host != "127.0.0.1":
            pytest.fail(f"A test tried to reach {host}.")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
