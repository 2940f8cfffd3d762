"""Whether run folders are all the shards of one run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.reporting.differences import mismatch_text
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.differences import differences, judging_differences
from stevo_plugin.text import some


def missing_shards(labels: Sequence[str]) -> list[str]:
    totals = {int(match[1]) for label in labels if (match := re.fullmatch(r"\d+/(\d{1,6})", label))}
    wanted = (f"{index}/{total}" for total in sorted(totals) for index in range(1, total + 1))
    return [label for label in wanted if label not in labels]


def check_parts(parts: Sequence[Run]) -> None:
    for part in parts:
        if not part.shards:
            raise SetupError(
                f"{part.folder} is not a shard: its last command had no --stevo-shard. To pool seeds or rank "
                "models, use `stevo summarize` or `stevo compare`."
            )
    labels = [label for part in parts for label in part.shards]
    if len({label.partition("/")[2] for label in labels}) > 1:
        raise SetupError(f"These shards come from different splits: {some(labels)}. Give all parts of one.")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise SetupError(f"Shard {some(repeated)} is given more than once. Give each shard once.")
    if missing := missing_shards(labels):
        raise SetupError(
            f"Shard {some(missing)} is missing. Judge it with --stevo-shard, and give its folder."
        )
    for first, second in combinations(parts, 2):
        if found := list(dict.fromkeys(_mismatches(first, second))):
            raise SetupError(
                f"{first.folder} and {second.folder} are not parts of one run. They differ in "
                f"{'; '.join(found)}. Judge every shard with the same outputs, tasks and options."
            )


def _mismatches(first: Run, second: Run) -> Iterator[str]:
    found = differences(first, second, first.metrics.keys() & second.metrics.keys(), first.tasks)
    yield from map(mismatch_text, found)
    if first.by_judge != second.by_judge:
        yield "layout: only one keeps its verdicts by judge"
    if criteria := first.active.keys() ^ second.active.keys():
        yield f"criteria: only one has {some(sorted(criteria))}"
    if tasks := {task.id for task in first.expected} ^ {task.id for task in second.expected}:
        yield f"tasks: only one expects {some(sorted(tasks))}"
    if not found:
        yield from _judge_mismatches(first, second)
    if first.sample != second.sample:
        yield "sample: they were given different --stevo-sample"
    yield from _video_mismatches(first, second)


def _judge_mismatches(first: Run, second: Run) -> Iterator[str]:
    """Of every judge in the folders, and not only of those that the scores use."""
    for judging in first.judgings:
        if other := second.judging(judging.criterion, judging.slug if first.by_judge else None):
            yield from map(mismatch_text, judging_differences(judging, other))
            if judging.settings != other.settings:
                yield f"the settings of {judging.criterion}"


def _video_mismatches(first: Run, second: Run) -> Iterator[str]:
    ours, theirs = _known_videos(first), _known_videos(second)
    shared = [task_id for task_id in ours if task_id in theirs]
    if changed := [task_id for task_id in shared if ours[task_id] != theirs[task_id]]:
        yield f"videos: the outputs folder held other files for {some(changed)}"
    elif first.generator and second.generator and first.generator != second.generator:
        yield "what made the videos, by the outputs folder's manifest"
    elif not shared and not _same_outputs(first, second):
        yield f"outputs: {first.outputs} against {second.outputs}"


def _known_videos(run: Run) -> dict[str, str]:
    return run.shard_videos | {task.id: task.video_sha256 for task in run.expected if task.video_sha256}


def _same_outputs(first: Run, second: Run) -> bool:
    """For shards that saw none of each other's videos. Those at hand tell; else the folders' names do."""
    for task in first.expected:
        video = second.tasks[task.id].video if task.id in second.tasks else None
        if task.video_sha256 and video and video.is_file():
            return file_sha256(video) == task.video_sha256
    return first.outputs is None or second.outputs is None or first.outputs.name == second.outputs.name
