import gc
import os
import socket
import sys
from contextlib import suppress

import certifi
import pytest

_SERVICE_PREFIXES = ("GOOGLE_", "GEMINI_", "OPENAI_", "ANTHROPIC_", "SORA_", "HF_", "GITHUB_", "PYTEST_XDIST")
_BASE_URLS = (
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL",
    "OPENAI_BASE_URL",
    "ANTHROPIC_BASE_URL",
    "HF_ENDPOINT",
)

# The SDKs' many objects last to the end, and at Python's default the collector keeps searching them.
gc.set_threshold(50_000, 20, 20)
# The tests' matrices are tiny, and OpenBLAS's spare threads spin while they wait.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_configure():
    """Temporary folders go in memory where there is room: the tests write and sync very many small files."""
    with suppress(OSError):
        memory = os.statvfs("/dev/shm")
        if memory.f_bavail * memory.f_frsize > 4 * 2**30 and not memory.f_flag & (
            os.ST_NOEXEC | os.ST_RDONLY
        ):
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def pytest_collection_modifyitems(items):
    """Pages first: workers take over the end of each other's queues, and each would start a browser."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/web/"))


def pytest_collection_finish():
    """What is imported by now lasts to the end, so the collector need not search it again."""
    gc.freeze()
    # Hypothesis would parse every file of the project for constants to try. That takes seconds, and makes
    # its fixed examples change with the source.
    if providers := sys.modules.get("hypothesis.internal.conjecture.providers"):
        providers._get_local_constants = lambda: providers._local_constants


def pytest_sessionfinish():
    """pytest's closing collections would search all that the tests have left, for a second or more."""
    gc.freeze()


@pytest.fixture(scope="session")
def refusing_url():
    """A loopback port that we hold and never listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="session", autouse=True)
def one_root_certificate(tmp_path_factory):
    """No test speaks TLS, and parsing every root for each SDK client is a fifth of the suite's time."""
    path = tmp_path_factory.mktemp("roots") / "root.pem"
    path.write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----\n")[:2]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(path))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_repeated_pixel_work():
    from tests.support.measurements import spare_repeated_work

    with pytest.MonkeyPatch.context() as patch:
        spare_repeated_work(patch.setattr)
        yield


@pytest.fixture(autouse=True)
def no_real_services(monkeypatch, refusing_url):
    """No test sees a real key, and an SDK that a test forgets to redirect still stays on this machine."""
    for name in list(os.environ):
        if name.startswith(_SERVICE_PREFIXES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in _BASE_URLS:
        monkeypatch.setenv(name, refusing_url)
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    # Without compiled files, every process that a test starts would compile the project again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Some clients fix their default address when they are imported, before any fixture has run."""
    look_up = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host not in ("127.0.0.1", b"127.0.0.1", "localhost", b"localhost", "::1"):
            pytest.fail(f"A test tried to reach {host}.")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def stevo(capsys):
    """The exit code, standard output and standard error of a command."""
    from stevo_plugin.cli.main import main

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run
