"""What a tasks folder says about its origin: our record of the download, and the hub client's listing."""

import os
from pathlib import Path
from typing import NamedTuple

from stevo_plugin.benchmark.folders import is_litter
from stevo_plugin.documents import read_json
from stevo_plugin.errors import SetupError
from stevo_plugin.storage import write_json

REPOSITORY = "JhanLiufu/StEvo-Bench"
RECORD_NAME = ".stevo-dataset.json"
_SCHEMA_VERSION = 1


class Record(NamedTuple):
    revision: str
    complete: bool
    """False from before the first file is fetched until the last one is verified."""


def read_record(root: Path) -> Record | None:
    path = root / RECORD_NAME
    if not os.access(path, os.F_OK):
        return None
    match read_json(path):
        case {"schema_version": int(version)} if version > _SCHEMA_VERSION:
            raise SetupError(f"{path} was written by a newer version of pytest-stevo. Upgrade it.")
        case {"schema_version": int(), "revision": str(revision), "complete": bool(complete)}:
            return Record(revision, complete)
    raise SetupError(f"{path} is damaged. Delete it, then run `stevo fetch --tasks {root}`.")


def write_record(root: Path, record: Record) -> None:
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
    listing = hub_listing(root)
    match read_json(listing) if listing else None:
        case {"files": dict(files)}:
            needed = (name for name in files if "/" in name and not any(map(is_litter, name.split("/"))))
            return [name for name in needed if not os.access(f"{root}/{name}", os.F_OK)]
    return []
