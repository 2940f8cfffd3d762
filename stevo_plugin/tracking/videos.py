"""What a checkpoint's folder holds for the tasks of the curve, and whether that is ready to be judged."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stevo_plugin.benchmark.manifest import (
    generation_finding,
    generation_state,
    read_generator,
    read_manifest_header,
    read_manifest_lines,
)
from stevo_plugin.benchmark.submission import Case, Submission, load_submission, with_scene_aliases
from stevo_plugin.benchmark.task import Task, base_id, is_visible
from stevo_plugin.digests import file_stamp, json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.reporting.submission import submission_finding_text
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.curve_gaps import (
    CannotBeJudged,
    CurveGapCause,
    FolderGone,
    NoVideosYet,
    StillGenerating,
    VideosDeleted,
    VideosLacking,
)
from stevo_plugin.tracking.finder import holds_outputs
from stevo_plugin.tracking.places import Places
from stevo_plugin.voting.media_cache import MediaCache


@dataclass(frozen=True)
class Videos:
    cases: Sequence[Case] = ()
    """Those that the sample and the pattern leave."""
    stamp: str | None = None
    """Changes whenever one of their videos does."""
    gap: CurveGapCause | None = None
    absent: bool = False
    """There is no video at all: not yet, or not any more."""
    files: Mapping[str, Path | None] = field(default_factory=dict)
    """By task id, for every task."""

    def age(self) -> float:
        """Seconds since a file last changed."""
        stamps = [stamp for case in self.cases if (stamp := file_stamp(case.video))]
        last_change = max((changed_ns / 1e9 for _, _, changed_ns, _ in stamps), default=0.0)
        return max(0.0, time.time() - last_change)


class VideoInspector:
    def __init__(self, settings: Settings, tasks: Mapping[str, Task]) -> None:
        self._settings, self._tasks = settings, tasks
        self._task_ids = with_scene_aliases(tasks)
        self._media, self._places = MediaCache(settings.store), Places(settings.started_in)

    def inspect(self, folder: Path) -> Videos:
        if not folder.is_dir():
            return Videos(gap=FolderGone(self._places.name(folder)), absent=True)
        state = None
        try:
            state = generation_state(folder)
            submission = load_submission(folder, self._tasks, camera=self._settings.camera)
            generator = read_generator(folder)
        except SetupError as error:
            if state == "running":
                return Videos(gap=StillGenerating())
            return self._unreadable(folder, error, has_manifest=state is not None)
        cases = self._selected(submission)
        stamps = {case.id: case.url or file_stamp(case.video) for case in cases}
        # With the folder, since a move keeps the files' stamps but breaks the report's links.
        place = os.path.relpath(folder, self._settings.run_dir.resolve())
        stamp = json_sha256([place, stamps, submission.camera, generator])
        files = {case.id: case.video for case in submission.cases}
        if state == "running":
            return Videos(cases, stamp, StillGenerating(), files=files)
        gap = self._gap_in(folder, cases, present={task_id for task_id, each in stamps.items() if each})
        return Videos(cases, stamp, gap, absent=not any(stamps.values()), files=files)

    def match_manifest(self, folder: Path, videos: Videos) -> bool:
        """A manifest can arrive before its videos are whole, as when a folder is being copied."""
        listed = _listed_digests(folder)
        return all(
            case.id in listed and listed[case.id] == self._media.digest(case.video) for case in videos.cases
        )

    def differing_from_manifest(self, folder: Path, videos: Videos) -> tuple[str, ...]:
        listed = _listed_digests(folder)
        comparable = [case for case in videos.cases if case.video and case.id in listed]
        return tuple(case.id for case in comparable if listed[case.id] != self._media.digest(case.video))

    def deleted_since(self, run: Run, videos: Videos) -> tuple[str, ...] | None:
        """The tasks of the run whose video is gone. None if any has another video than the judged one."""
        deleted = []
        for task in run.expected:
            # A camera model's scene has its own id once the video that was named after a task has gone.
            key = base_id(task.id) if run.camera and task.id not in videos.files else task.id
            if key not in videos.files:
                return None
            digest = self._media.digest(videos.files[key])
            if digest is None:
                deleted.append(task.id)
            elif digest != task.video_sha256:
                return None
        return tuple(deleted)

    def _selected(self, submission: Submission) -> list[Case]:
        wanted = self._settings.selected(submission)
        if not wanted:
            raise SetupError("No task is left by --pattern, --sample and --exclude-baseline. Widen them.")
        return [case for case in submission.cases if case.id in wanted]

    def _unreadable(self, folder: Path, error: SetupError, *, has_manifest: bool) -> Videos:
        if not has_manifest and not holds_outputs(folder, self._task_ids):
            return Videos(gap=NoVideosYet(self._places.in_message(error, folder)), absent=True)
        gap = self._generators_fault(folder) if has_manifest else None
        return Videos(gap=gap or CannotBeJudged(self._places.in_message(error, folder)))

    def _gap_in(self, folder: Path, cases: Sequence[Case], present: set[str]) -> CurveGapCause | None:
        # Twins beside hidden tasks are in no score.
        if not all(is_visible(case.id) or (case.task and case.task.derived) for case in cases):
            cases = [case for case in cases if not (case.task and case.task.derived)]
        lacking = [case for case in cases if case.task and case.id not in present]
        if lacking and (gap := self._why_lacking(folder, lacking)):
            return gap
        for case in cases:
            if case.problem and not (case.url and self._settings.download_urls):
                return CannotBeJudged(self._places.in_message(case.problem, folder), case.id)
        if not lacking:
            return None
        sample = (read_manifest_header(folder) or {}).get("sample")
        task_ids = tuple(case.id for case in lacking)
        return VideosLacking(task_ids, len(cases), sample if isinstance(sample, int) else None)

    def _why_lacking(self, folder: Path, lacking: Sequence[Case]) -> CurveGapCause | None:
        made = _listed_digests(folder)
        if deleted := tuple(case.id for case in lacking if case.video or case.id in made):
            return VideosDeleted(deleted, self._places.name(folder))
        return self._generators_fault(folder)

    def _generators_fault(self, folder: Path) -> CurveGapCause | None:
        if finding := generation_finding(folder):
            return CannotBeJudged(self._places.in_message(submission_finding_text(finding), folder))
        return None


def _listed_digests(folder: Path) -> dict[str, str]:
    return {
        task_id: line["sha256"] for task_id, line in read_manifest_lines(folder).items() if line.get("sha256")
    }
