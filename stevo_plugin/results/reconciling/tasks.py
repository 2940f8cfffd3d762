"""Matching a run's tasks and videos with those of a call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from stevo_plugin.benchmark.submission import Case, Submission
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.results.annotations import task_labels
from stevo_plugin.results.layout import final_frame_path
from stevo_plugin.results.reconciling.changes import ELSEWHERE, Changes
from stevo_plugin.results.run import TaskEntry

Digest = Callable[[Path | None], str | None]


@dataclass(frozen=True)
class TaskUpdate:
    changes: Changes
    submission: Submission
    digest: Digest
    overwrite: bool
    closing: bool

    def apply(self) -> None:
        run = self.changes.run
        current = {case.id: self._entry(case) for case in self.submission.cases if case.task}
        self._refuse_another_model(current)
        tasks = {}
        for old in run.tasks.values():
            new = current.get(old.id)
            if self.closing and self._judged_meanwhile(old, new):
                tasks[old.id] = old
            elif new:
                tasks[old.id] = self._carry_over(old, new)
            else:
                self.changes.drop(old.id, lambda result: not result.imported)
                if old.annotations or self._has_verdicts(old):
                    tasks[old.id] = replace(old, digest=None, missing=False)
        # Until a task is listed, the map sets the order. Then new tasks go at the end.
        settled = any(task.listed for task in tasks.values())
        run.tasks = (tasks if settled else {}) | current | tasks
        known = tasks.keys() | {case.id for case in self.submission.cases}
        for task_id in {task_id for judging in run.judgings for task_id in judging.results} - known:
            self.changes.drop(task_id)

    def _entry(self, case: Case) -> TaskEntry:
        task = case.task
        assert task is not None
        requests = [case.requested_occlusion, case.requested_trigger, case.hiding]
        content = [task.level, task.video_prompt, *requests, task.camera_prompt, task.end_state]
        return TaskEntry(
            id=case.id,
            level=task.level,
            occlusion=case.hiding,
            digest=json_sha256([*content, self.digest(task.frame)])[:16],
            missing=case.missing,
            video=case.video,
            frame=task.frame,
            prompt=task.camera_prompt if case.camera else task.video_prompt,
        )

    def _has_verdicts(self, task: TaskEntry) -> bool:
        judgings = self.changes.run.judgings
        return any(task.id in judging.results and judging.results[task.id].verdicts for judging in judgings)

    def _refuse_another_model(self, current: Mapping[str, TaskEntry]) -> None:
        run = self.changes.run
        same_folder = run.outputs is None or run.outputs.resolve() == self.submission.folder.resolve()
        for old in (task for task in run.tasks.values() if task.annotations or self._has_verdicts(task)):
            video = current[old.id].video if old.id in current else None
            if old.video_sha256 and not same_folder and self.digest(video) != old.video_sha256:
                raise SetupError(
                    f"{run.folder} holds results for other videos, from {run.outputs}. {ELSEWHERE}."
                )
            if not self.overwrite and self._reference_saw_another(old, video):
                raise SetupError(
                    f"{run.folder} holds the reference's results for another video than {video}. "
                    f"{ELSEWHERE}, or replace them with --stevo-overwrite."
                )

    def _reference_saw_another(self, old: TaskEntry, video: Path | None) -> bool:
        """The reference keeps no hash, only the video's path and its last frame."""
        if old.digest or old.video_sha256 or old.video is None or video is None:
            return False
        seen, present = self.digest(old.video), self.digest(video)
        if seen != present if seen and present else old.video.parent.name != video.parent.name:
            return True
        frame = final_frame_path(self.changes.run.folder, old.id)
        if not (present and frame.is_file() and video.stat().st_mtime > frame.stat().st_mtime):
            return False
        from stevo_plugin.video.frames import ends_with

        return not ends_with(video, frame)

    def _judged_meanwhile(self, old: TaskEntry, new: TaskEntry | None) -> bool:
        """Another run has read a later map than this call did, and judged a video that it gained."""
        present = new.video if new else None
        ours = old.digest is not None and old.video_sha256 is not None and self._has_verdicts(old)
        return ours and self.digest(old.video) == old.video_sha256 != self.digest(present)

    def _carry_over(self, old: TaskEntry, new: TaskEntry) -> TaskEntry:
        new = replace(new, listed=old.listed, annotations=old.annotations, extra=old.extra)
        if old.listed:
            new.video_sha256 = self.digest(new.video)
        if old.video_sha256 and new.video_sha256 is None:
            # Our verdicts come back from the votes when the video does. The reference's could not.
            new.video_sha256 = old.video_sha256
            self.changes.drop(old.id, lambda r: not r.imported and (bool(r.verdicts) or new.missing))
        elif earlier := self._replaced_video(old, new):
            self.changes.drop(old.id)
            # The reference's labels name no video, and one may stand in its file alone.
            for name, label in task_labels(self.changes.run, new).items():
                if label.answers or name in new.annotations:
                    new.annotations.setdefault(name, dict(label.answers)).setdefault("video_sha256", earlier)
        elif new.digest != old.digest or new.missing or new.video_sha256 != old.video_sha256:
            self.changes.drop(old.id, lambda result: not result.imported)
        new.video = new.video or (old.video if old.digest is None else None)
        return new

    def _replaced_video(self, old: TaskEntry, new: TaskEntry) -> str | None:
        """The hash of the video that the folder's results are about, if the map now has another."""
        if not self._reference_saw_another(old, new.video):
            return old.video_sha256 if old.video_sha256 != new.video_sha256 else None
        seen = self.digest(old.video)
        return seen if seen and seen != new.video_sha256 else "unknown"
