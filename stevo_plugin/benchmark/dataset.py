"""Makes sure that a tasks folder is whole before it is used."""

from pathlib import Path

from stevo_plugin.benchmark.folders import entries_of
from stevo_plugin.benchmark.provenance import hub_listing, missing_files, read_record
from stevo_plugin.errors import SetupError
from stevo_plugin.text import some

DEFAULT_TASKS = Path("benchmark/tasks")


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
    from stevo_plugin.benchmark.hub import fetch_dataset  # slow to import, and seldom needed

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
