"""Downloads the videos that a map names by URL. A URL may be signed, so only its hash is ever stored."""

import hashlib
import logging
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event, current_thread
from typing import TYPE_CHECKING

from stevo_plugin.benchmark.submission import Case, Submission
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import VideoError
from stevo_plugin.records import DamagedRecord, read_record
from stevo_plugin.storage import staged, write_json
from stevo_plugin.video.info import MAX_BYTES

if TYPE_CHECKING:
    import httpx2

MAX_SECONDS = 300
_SILENCE_SECONDS = 30
_WORKERS = 4
_SCHEMA_VERSION = 1
_THREADS = "stevo-download"
_HEADERS = {"User-Agent": "pytest-stevo", "Accept-Encoding": "identity"}
_RETRY = "Run the same command again"


@dataclass(frozen=True)
class Downloads:
    submission: Submission
    """Each URL case has a `problem`, or a `video` that can be read where it lies."""
    targets: Mapping[Path, Path] = field(default_factory=dict)
    """Where each staged video belongs."""

    def commit(self) -> Submission:
        """Move the staged videos into place, and return the submission that names them there."""
        cases = []
        for case in self.submission.cases:
            if case.url and case.video and case.video in self.targets:
                target = self.targets[case.video]
                if not _came_from(target, case.url):  # a run beside this one may have moved it
                    _move(case.video, target, case.url)
                case = replace(case, video=target)
            cases.append(case)
        self.discard()
        return replace(self.submission, cases=tuple(cases))

    def discard(self) -> None:
        for video in self.targets:
            with suppress(OSError):
                _receipt_path(video).unlink(missing_ok=True)
                video.unlink(missing_ok=True)
                video.parent.rmdir()  # once it is empty
                video.parent.parent.rmdir()


def download_urls(
    submission: Submission, target: Callable[[str], Path], *, staging: Path, wanted: Callable[[str], bool]
) -> Downloads:
    """Fetch into `staging` each wanted video that is not yet at `target(id)`. No target is touched."""
    if not any(case.url for case in submission.cases):
        return Downloads(submission)
    stopped = Event()
    targets: dict[Path, Path] = {}
    # One folder for each selection, so that shards side by side do not remove each other's.
    chosen = [case.id for case in submission.cases if wanted(case.id)]
    folder = staging.absolute() / json_sha256([str(submission.folder), chosen])[:16]

    def settle(case: Case) -> Case:
        if case.url is None:
            return case
        final = target(case.id).absolute()
        if _came_from(final, case.url):
            return replace(case, video=final, problem=None)
        if not wanted(case.id):
            return case
        path = folder / f"{json_sha256(str(final))[:32]}{final.suffix}"
        try:
            if not _came_from(path, case.url):
                _download(case.url, path, stopped)
        except VideoError as error:
            return replace(case, video=None, problem=f"The video could not be downloaded: {error}")
        targets[path] = final
        return replace(case, video=path, problem=None)

    with _urls_unlogged(), ThreadPoolExecutor(_WORKERS, thread_name_prefix=_THREADS) as pool:
        try:
            cases = tuple(pool.map(settle, submission.cases))
        finally:
            stopped.set()  # after Ctrl-C or a full disk, the pool would wait for every running download
    return Downloads(replace(submission, cases=cases), targets)


def _move(video: Path, target: Path, url: str) -> None:
    with staged(target) as temporary:
        shutil.move(video, temporary)  # the run folder may be a link to another disk
        _receipt_path(target).unlink(missing_ok=True)
        temporary.replace(target)
    write_json(_receipt_path(target), _receipt(target, url))


def _receipt_path(video: Path) -> Path:
    return video.with_name(f".{video.name}.source.json")


def _receipt(video: Path, url: str) -> dict[str, object]:
    digest = hashlib.sha256(url.encode(errors="backslashreplace")).hexdigest()
    return {"schema_version": _SCHEMA_VERSION, "url_sha256": digest, "size": video.stat().st_size}


def _came_from(video: Path, url: str) -> bool:
    try:
        return read_record(_receipt_path(video), _SCHEMA_VERSION) == _receipt(video, url)
    except (DamagedRecord, OSError):
        return False


def _download(url: str, video: Path, stopped: Event) -> None:
    with staged(video) as temporary:
        with temporary.open("wb") as file:
            file.writelines(_chunks(url, stopped))
        _receipt_path(video).unlink(missing_ok=True)
        temporary.replace(video)
    write_json(_receipt_path(video), _receipt(video, url))


def _chunks(url: str, stopped: Event) -> Iterator[bytes]:
    """The library's errors can quote the URL, so neither their text nor they themselves are passed on."""
    import httpx2  # slow to import, and most maps have no URL

    deadline = time.monotonic() + MAX_SECONDS
    try:
        with httpx2.stream(
            "GET", url, headers=_HEADERS, follow_redirects=True, timeout=_SILENCE_SECONDS
        ) as response:
            _check_headers(response)
            yield from _body(response, lambda: stopped.is_set() or time.monotonic() > deadline)
    except httpx2.TooManyRedirects:
        raise VideoError("the server redirects without end. Check the URL, which may have expired.") from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError):
        raise VideoError("the URL, or a redirect, is not a valid http(s) address. Correct the map.") from None
    except httpx2.HTTPError as error:
        cause = type(error).__name__
        raise VideoError(f"the connection failed ({cause}). Check the URL and the network.") from None


def _check_headers(response: "httpx2.Response") -> None:
    if not response.is_success:
        transient = response.status_code == 429 or response.is_server_error
        fix = _RETRY if transient else "Check the URL, which may have expired"
        raise VideoError(f"the server answered HTTP {response.status_code}. {fix}.")
    if response.headers.get("Content-Type", "").lower().startswith("text/html"):
        raise VideoError("the server sent a web page. Put the address of the file itself in the map.")
    _check_size(int(response.headers.get("Content-Length", 0)))


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise VideoError(f"it is over the limit of {MAX_BYTES // 2**30} GiB. Compress it.")


def _body(response: "httpx2.Response", overdue: Callable[[], bool]) -> Iterator[bytes]:
    import httpx2

    received = 0
    try:
        for chunk in response.iter_bytes():
            received += len(chunk)
            _check_size(received)
            if overdue():
                raise VideoError(
                    f"it took over {MAX_SECONDS} s. Download it yourself, and put its path in the map."
                )
            yield chunk
    except httpx2.RemoteProtocolError:
        raise VideoError(f"the server stopped after {received:,} bytes. {_RETRY}.") from None
    if received == 0:
        raise VideoError(f"the server sent an empty file. {_RETRY}.")


@contextmanager
def _urls_unlogged() -> Iterator[None]:
    """httpx2 logs each request's URL, and a trainer's log often takes that level."""

    def is_not_ours(record: logging.LogRecord) -> bool:
        return not current_thread().name.startswith(_THREADS)

    logger = logging.getLogger("httpx2")
    logger.addFilter(is_not_ours)
    try:
        yield
    finally:
        logger.removeFilter(is_not_ours)
