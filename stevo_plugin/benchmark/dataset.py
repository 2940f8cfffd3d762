"""The benchmark's dataset: checks that a tasks folder is whole, and downloads it from the Hugging Face hub.

Every file is verified against the hub's listing. The hub's client is slow to import and seldom needed, so it
is imported only for a download.
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from stevo_plugin import records
from stevo_plugin.benchmark.task import Task
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError, StevoError
from stevo_plugin.storage import write_json
from stevo_plugin.text import some
from stevo_plugin.user_files import entries_of, is_litter, read_json

if TYPE_CHECKING:
    from huggingface_hub.hf_api import HfApi, RepoFile

DEFAULT_TASKS = Path("benchmark/tasks")

REPOSITORY = "JhanLiufu/StEvo-Bench"
RECORD_NAME = ".stevo-dataset.json"
_SCHEMA_VERSION = 1

DEFAULT_WORKERS = 8
_ATTEMPTS = 2

_Files = Mapping[str, Any]
"""By its path in the dataset, each file's `size` and `blob_id`, as in the hub's listing."""


def ensure_tasks(root: Path, *, download: bool) -> None:
    """With `download`, fetch an absent folder and finish a partial one. Without, refuse them."""
    fault = _fault(root)
    if fault is None:
        return
    if not download:
        raise SetupError(
            f"The tasks folder {root} {fault}. Check the path, "
            f"or download the benchmark there with `stevo fetch --tasks {root}`."
        )
    fetch_dataset(root, None, present=dataset_revision(root))


def dataset_revision(root: Path) -> str | None:
    """The dataset's commit, or None for a folder that did not come from the hub."""
    if record := read_record(root):
        return record.revision
    listing = hub_listing(root)
    return listing.stem if listing else None


def _fault(root: Path) -> str | None:
    if not root.exists():
        return "does not exist"
    if not root.is_dir():
        raise SetupError(f"{root} is a file. Name the folder that holds the task folders.")
    record = read_record(root)
    if record and not record.complete:
        return "is a half-finished download"
    if missing := missing_files(root):
        return f"is incomplete: the hub's listing also has {some(missing, 3)}"
    return None if entries_of(root) else "is empty"


class DatasetRecord(NamedTuple):
    revision: str
    complete: bool
    """False from before the first file is fetched until the last one is verified."""
    files: _Files
    """Empty until it is complete, and in a record that an earlier release wrote."""


def read_record(root: Path) -> DatasetRecord | None:
    path = root / RECORD_NAME
    fix = f"Delete it, then run `stevo fetch --tasks {root}`."
    match records.read_record(path, _SCHEMA_VERSION, fix=fix):
        case None:
            return None
        case {"revision": str(revision), "complete": bool(complete), "files": dict(files)}:
            return DatasetRecord(revision, complete, files)
        case {"revision": str(revision), "complete": bool(complete)}:
            return DatasetRecord(revision, complete, files={})
    raise records.DamagedRecord(f"{path} is damaged. {fix}")


def write_record(root: Path, record: DatasetRecord) -> None:
    content = {"schema_version": _SCHEMA_VERSION, "repository": REPOSITORY, **record._asdict()}
    write_json(root / RECORD_NAME, content, durable=True)


def hub_listing(root: Path) -> Path | None:
    """The file, named after its commit, in which huggingface_hub listed what it set out to download."""
    real = root.resolve()
    if real.parent.name == "snapshots":  # a folder in the hub's own cache
        listings = list(real.parent.parent.glob(f"trees/{real.name}.json"))
    else:
        listings = list(root.glob(".cache/huggingface/trees/[0-9a-f]*.json"))
    return max(listings, key=lambda listing: listing.stat().st_mtime, default=None)


def missing_files(root: Path) -> list[str]:
    """The listed files that are absent. Top-level and hidden ones, such as the README, belong to no task."""
    names = filter(_belongs_to_a_task, _listed_files(root))
    return [name for name in names if not os.access(root / name, os.F_OK)]


def _listed_files(root: Path) -> _Files:
    listing = hub_listing(root)
    if listing is None:
        return {}
    match read_json(listing):
        case {"files": dict(files)}:
            return files
    return {}


def edited_tasks(root: Path, tasks: Iterable[Task]) -> set[str]:
    """The ids of downloaded tasks whose file or frame is no longer the hub's.

    A frame is told by its size, since hashing all of them would slow every command.
    """
    record = read_record(root)
    files = record.files if record and record.files else _listed_files(root)
    real_root = root.resolve()
    listed = {real_root / name: entry for name, entry in files.items() if isinstance(entry, dict)}

    def is_edited(task: Task) -> bool:
        if _git_blob_id(task.file) != listed[task.file].get("blob_id"):
            return True
        if task.frame is None:
            return False
        return task.frame.stat().st_size != listed.get(task.frame, {}).get("size")

    return {task.id for task in tasks if task.file in listed and is_edited(task)}


def _belongs_to_a_task(name: str) -> bool:
    return "/" in name and not any(is_litter(part) for part in name.split("/"))


def fetch_dataset(
    root: Path, revision: str | None, *, present: str | None, workers: int = DEFAULT_WORKERS
) -> str:
    """Bring `root` to `revision` and return its commit. Only what the folder lacks is fetched.

    `present` is the commit that the folder already holds. It is the default, and after it the latest.
    """
    from huggingface_hub.hf_api import RepoFile

    try:
        commit = str(_api().dataset_info(REPOSITORY, revision=revision or present, timeout=30).sha)
        if present not in (None, commit):
            raise SetupError(
                f"{root} holds revision {present}, and two revisions must not mix. "
                "Delete the folder, or name another with --tasks."
            )
        tree = _api().list_repo_tree(REPOSITORY, repo_type="dataset", revision=commit, recursive=True)
        _download(root, commit, [file for file in tree if isinstance(file, RepoFile)], workers)
    except StevoError:
        raise
    except Exception as error:  # the client's errors are of requests, httpx or httpx2, by its version
        raise _failure(root, error) from error
    return commit


def _api() -> "HfApi":
    from huggingface_hub import HfApi

    # The library reads HF_ENDPOINT only once, when it is imported.
    return HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)


def _download(root: Path, commit: str, files: Sequence["RepoFile"], workers: int) -> None:
    pending = [file for file in files if not _is_intact(root, file)]
    if pending:
        write_record(root, DatasetRecord(commit, complete=False, files={}))
        _set_aside(root, pending)
        megabytes = sum(file.size for file in pending) / 1e6
        print(
            f"Downloading {len(pending)} files ({megabytes:.0f} MB) of {REPOSITORY} to {root}",
            file=sys.stderr,
        )
    for _ in range(_ATTEMPTS):
        if pending:
            pending = _fetch(root, commit, pending, workers)
    if pending:
        raise SetupError(
            f"The download to {root} does not match the hub's listing: {some([f.path for f in pending], 3)}. "
            f"Check any proxy or mirror, then run `stevo fetch --tasks {root}`."
        )
    held = read_record(root)
    if held is None or held.revision != commit or not held.complete:
        verified = {file.path: {"size": file.size, "blob_id": file.blob_id} for file in files}
        write_record(root, DatasetRecord(commit, complete=True, files=verified))


def _fetch(root: Path, commit: str, files: Sequence["RepoFile"], workers: int) -> list["RepoFile"]:
    """Returns the files that are still not right. The library can report success without them."""
    _api().snapshot_download(
        REPOSITORY, repo_type="dataset", revision=commit, local_dir=root, max_workers=workers
    )
    wrong = [file for file in files if not _is_intact(root, file)]
    for file in wrong:
        (root / file.path).unlink(missing_ok=True)
    return wrong


def _is_intact(root: Path, file: "RepoFile") -> bool:
    if Path(file.path).is_absolute() or ".." in Path(file.path).parts:
        raise SetupError(f"The hub lists {file.path!r}, which is outside the dataset. Check HF_ENDPOINT.")
    path = root / file.path
    if not path.is_file() or path.stat().st_size != file.size:
        return False
    if file.lfs:
        return file_sha256(path) == file.lfs.sha256
    return _git_blob_id(path) == file.blob_id


def _git_blob_id(path: Path) -> str:
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _set_aside(root: Path, files: Sequence["RepoFile"]) -> None:
    """A file that differs from the hub's may be someone's edit, so it is kept."""
    differing = [file.path for file in files if (root / file.path).is_file()]
    backup = root / ".replaced" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    for name in differing:
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).replace(backup / name)
    if differing:
        print(f"Moved to {backup}, because they differ from the hub's: {some(differing, 3)}", file=sys.stderr)


def _failure(root: Path, error: Exception) -> SetupError:
    from huggingface_hub.errors import HfHubHTTPError, RevisionNotFoundError

    response = next((e.response for e in (error, error.__cause__) if isinstance(e, HfHubHTTPError)), None)
    if isinstance(error, RevisionNotFoundError):
        cause = "it has no such revision. Check the revision"
    elif response is None:
        detail = str(error).partition("\n")[0].partition("?")[0].rstrip(".")  # a query may be signed
        cause = f"{detail or type(error).__name__}. Check the network and the disk"
    else:
        fix = {
            401: "Set HF_TOKEN to a token that can read it",
            403: "Set HF_TOKEN to a token that can read it",
            429: "Set HF_TOKEN, or use `stevo fetch --workers 2`",
        }.get(response.status_code, "Check HF_ENDPOINT, or wait a while")
        cause = f"the hub answered HTTP {response.status_code}. {fix}"
    return SetupError(
        f"Cannot download the dataset {REPOSITORY} to {root}: {cause}, then run the same command again; "
        "it resumes. To use a copy that you have, name it with --stevo-tasks."
    )
