"""Downloads the videos that a map names by URL. A URL may be signed, so only its hash is ever stored."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from threading import Event
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote

from stevo_plugin.benchmark.submission import Case, Submission
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.storage import staged, write_json
from stevo_plugin.user_files import read_json
from stevo_plugin.video.info import MAX_BYTES

MAX_SECONDS = 300
_SILENCE_SECONDS = 30
_WORKERS = 4
_SCHEMA_VERSION = 1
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

    with ThreadPoolExecutor(_WORKERS) as pool:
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
        stored, expected = read_json(_receipt_path(video)), _receipt(video, url)
    except (SetupError, OSError):
        return False
    match stored:
        case {"schema_version": int(version)} if version > _SCHEMA_VERSION:
            raise SetupError(f"{_receipt_path(video)} is from a newer version of pytest-stevo. Upgrade it.")
    return bool(stored == expected)


def _download(url: str, video: Path, stopped: Event) -> None:
    with staged(video) as temporary:
        with temporary.open("wb") as file:
            file.writelines(_chunks(url, stopped))
        _receipt_path(video).unlink(missing_ok=True)
        temporary.replace(video)
    write_json(_receipt_path(video), _receipt(video, url))


def _chunks(url: str, stopped: Event) -> Iterator[bytes]:
    """The library's errors can quote the URL, so neither their text nor they themselves are passed on."""
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with _opener().open(quote(url, safe="%/:=&?~#+!$,;'@()*[]|"), timeout=_SILENCE_SECONDS) as response:
            yield from _body(response, lambda: stopped.is_set() or time.monotonic() > deadline)
    except HTTPError as error:
        error.close()
        fix = _RETRY if error.code == 429 or error.code >= 500 else "Check the URL, which may have expired"
        raise VideoError(f"the server answered HTTP {error.code}. {fix}.") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        if isinstance(cause, OSError | HTTPException):
            detail = getattr(cause, "strerror", None) or type(cause).__name__
            raise VideoError(f"the connection failed ({detail}). Check the URL and the network.") from None
        raise VideoError("the URL, or a redirect, is not a valid http(s) address. Correct the map.") from None


def _body(response: HTTPResponse, overdue: Callable[[], bool]) -> Iterator[bytes]:
    too_large = VideoError(f"it is over the limit of {MAX_BYTES // 2**30} GiB. Compress it.")
    if response.headers.get_content_type() == "text/html":
        raise VideoError("the server sent a web page. Put the address of the file itself in the map.")
    declared, received = response.length or 0, 0
    if declared > MAX_BYTES:
        raise too_large
    while chunk := response.read1(2**20):
        received += len(chunk)
        if received > MAX_BYTES:
            raise too_large
        if overdue():
            raise VideoError(
                f"it took over {MAX_SECONDS} s. Download it yourself, and put its path in the map."
            )
        yield chunk
    if received < max(1, declared):
        raise VideoError(f"the server stopped after {received:,} bytes. {_RETRY}.")


def _opener() -> request.OpenerDirector:
    """Without the default handlers for file: and ftp:, which a redirect could otherwise reach."""
    opener = request.OpenerDirector()
    for handler in (
        request.ProxyHandler(
            {key: url for key, url in request.getproxies().items() if key.startswith("http")}
        ),
        request.HTTPHandler(),
        request.HTTPSHandler(),
        request.HTTPRedirectHandler(),
        request.HTTPErrorProcessor(),
        request.HTTPDefaultErrorHandler(),
        request.UnknownHandler(),
    ):
        opener.add_handler(handler)
    opener.addheaders = [("User-Agent", "pytest-stevo")]
    return opener
