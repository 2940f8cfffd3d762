"""`stevo review`: serve the labelling page."""

import argparse
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.benchmark.submission import with_scene_aliases
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.reporting.notices import unreadable_label_text
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import read_labels
from stevo_plugin.runs.run import Run
from stevo_plugin.text import counted, printable
from stevo_plugin.web.review.app import create_app
from stevo_plugin.web.review.catalog import Catalog
from stevo_plugin.web.review.server import Access, address_of, listen, server_of

_TOKEN_VARIABLE = "STEVO_REVIEW_TOKEN"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "runs",
        nargs="*",
        type=Path,
        default=[Path("runs")],
        metavar="RUNS",
        help="run folders, or a folder of them (default: runs)",
    )
    add(
        "--tasks",
        type=Path,
        metavar="DIR",
        help=f"frames and prompts that a run lacks (default: {DEFAULT_TASKS})",
    )
    add("--seed", type=int, default=0, help="sets the order of the random sample (default: 0)")
    add("--exclude-baseline", action="store_true", help="leave out the visible tasks, whose ids end in _00")
    add("--host", default="127.0.0.1", help="any but loopback needs the printed token (default: %(default)s)")
    add("--port", type=int, default=7860, help="0 picks a free one (default: 7860)")
    add("--allow-host", action="append", default=[], metavar="NAME", help="another name for this machine")


def run(args: argparse.Namespace) -> int:
    access = Access.for_address(args.host, args.allow_host, _own_token())
    catalog = Catalog(args.runs, _tasks(args.tasks), seed=args.seed, exclude_baseline=args.exclude_baseline)
    runs = [load_run(folder) for folder in catalog.folders]
    warnings = [*_absent_videos(runs), *_replaced_videos(catalog), *_shared_videos(catalog)]
    if not (items := catalog.items()):
        raise SetupError(printable(" ".join(["There is no video to label.", *warnings])))
    if frameless := sum(catalog.form(item).frame is None for item in items):
        warnings.append(f"No initial frame was found for {frameless} of the videos. Name the --tasks folder.")
    warnings += [unreadable_label_text(error) for each in runs for error in read_labels(each).unreadable]
    with listen(args.host, args.port) as listener:
        for warning in warnings:
            print(f"WARNING: {printable(warning)}")
        split = sum(item.split for item in items)
        print(f"Runs: {len(runs)}. Videos: {len(items)}, of which {split} have split votes.")
        print(f"Open {address_of(args.host, listener.getsockname()[1], access)} (Ctrl+C stops)", flush=True)
        with suppress(KeyboardInterrupt):
            server_of(create_app(catalog, access)).run([listener])
    return ExitCode.OK


def _own_token() -> str | None:
    token = os.environ.get(_TOKEN_VARIABLE) or None
    if token and not re.fullmatch(r"[A-Za-z0-9_-]{16,}", token):
        raise SetupError(
            f"{_TOKEN_VARIABLE} needs 16 or more letters, digits, - or _. Unset it to get one made."
        )
    return token


def _tasks(root: Path | None) -> dict[str, Task]:
    if root is None and not DEFAULT_TASKS.is_dir():
        return {}
    if root and not root.is_dir():
        raise SetupError(f"The tasks folder {root} does not exist. Correct it, or run `stevo fetch`.")
    return with_scene_aliases(load_tasks(root or DEFAULT_TASKS))


def _absent_videos(runs: Sequence[Run]) -> Iterator[str]:
    for loaded in runs:
        absent = [t for t in loaded.tasks.values() if t.listed and not (t.video and t.video.is_file())]
        if absent:
            example = absent[0].video or absent[0].id
            yield f"{loaded.name} lacks {len(absent)} of its videos, such as {example}. Put them back."


def _replaced_videos(catalog: Catalog) -> Iterator[str]:
    replaced = [
        item.video
        for item in catalog.items()
        if item.task.video_sha256 and item.task.video_sha256 != sha256_on_disk(item.video)
    ]
    if replaced:
        yield (
            f"{len(replaced)} of the videos changed after judging, such as {replaced[0]}. Labels of them "
            "count only once their run is judged, or opened with --init, again."
        )


def _shared_videos(catalog: Catalog) -> Iterator[str]:
    """Two judges' runs of one model hold the same videos, and a blind page cannot say so."""
    holders = defaultdict(list)
    for item in catalog.items():
        holders[item.task.id, item.task.video_sha256 or item.video].append(item.run.folder.name)
    shared = Counter(" and ".join(sorted(names)) for names in holders.values() if len(names) > 1)
    for names, count in shared.items():
        yield (
            f"{names} share {counted(count, 'video')}, offered once for each run. Name only one of them: "
            "`stevo agreement` with them all sets its labels against each judge."
        )
