"""Matching a run's tasks and videos with those of a command."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from stevo_plugin.benchmark.submission import Case, Submission
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import FolderInUse, SetupError
from stevo_plugin.recording.changes import RunChanges
from stevo_plugin.runs.labels import task_labels
from stevo_plugin.runs.layout import final_frame_path
from stevo_plugin.runs.run import TaskEntry

Digest = Callable[[Path | None], str | None]
ELSEWHERE = "Give this run a folder of its own with --stevo-run-name"
_DOUBTED_AND_GONE = "Its votes were doubtful, and its video is gone."
_OF_ANOTHER_MODEL = "Its video is absent, and all the others have changed. Restore it, or generate it again."


@dataclass(frozen=True)
class TaskUpdate:
    changes: RunChanges
    submission: Submission
    digest: Digest
    overwrite: bool

    def apply(self) -> list[str]:
        """Returns the tasks that keep their verdicts although their videos have gone."""
        run = self.changes.run
        current = {case.id: self._entry(case) for case in self.submission.cases if case.task}
        self._refuse_twins_over_hidden(current)
        self._refuse_another_model(current)
        another_model = self._holds_only_other_videos(current)
        tasks, absent = {}, []
        for old in run.tasks.values():
            new = current.get(old.id)
            if new is None:
                if not self._has_gone(old):
                    self.changes.drop(old.id, lambda result: not result.imported)
                if old.annotations or self._has_verdicts(old):
                    tasks[old.id] = replace(old, digest=None, missing=False)
            elif self._is_only_absent(old, new):
                tasks[old.id] = replace(
                    old, video=new.video or old.video, own_scene=new.own_scene, own_category=new.own_category
                )
                if another_model:
                    self.changes.set_aside(old.id, _OF_ANOTHER_MODEL)
                # It cannot be asked again, and would keep its metrics from a rate for good.
                self.changes.set_aside(old.id, _DOUBTED_AND_GONE, lambda result: result.warning is not None)
                if any(result.finished for result in run.results(old.id).values()):
                    absent.append(old.id)
            else:
                tasks[old.id] = self._carry_over(old, new)
        # Until a task is listed, the map sets the order. Then new tasks go at the end.
        settled = any(task.listed for task in tasks.values())
        order = [*tasks, *current] if settled else [*current, *tasks]
        entries = current | tasks
        run.tasks = {task_id: entries[task_id] for task_id in order}
        self._forget_strays(tasks.keys() | {case.id for case in self.submission.cases})
        return absent

    def _forget_strays(self, known: set[str]) -> None:
        run = self.changes.run
        for task_id in {task_id for judging in run.judgings for task_id in judging.results} - known:
            self.changes.drop(task_id)
        expected = {task.id for task in run.current if not task.missing}
        for judging in run.judgings:
            for task_id in judging.unfinished.keys() - expected:
                del judging.unfinished[task_id]

    def _has_gone(self, old: TaskEntry) -> bool:
        """Whether our judges voted on its video, which is no longer there to give the verdicts again."""
        results = [judging.results.get(old.id) for judging in self.changes.run.judgings]
        voted = any(result and result.last_with_votes.has_votes for result in results)
        return voted and old.video is not None and not os.path.exists(old.video)  # noqa: PTH110 - never raises

    def _is_only_absent(self, old: TaskEntry, new: TaskEntry) -> bool:
        if new.digest != old.digest or (new.video is not None and os.path.exists(new.video)):  # noqa: PTH110
            return False
        return self._has_gone(old)

    def _holds_only_other_videos(self, current: Mapping[str, TaskEntry]) -> bool:
        """Whether every judged video that is still there has been replaced, as by the next checkpoint's."""
        replaced = False
        for old in self.changes.run.tasks.values():
            present = self.digest(current[old.id].video) if old.video_sha256 and old.id in current else None
            if present is None:
                continue
            if present == old.video_sha256:
                return False
            replaced = True
        return replaced

    def _entry(self, case: Case) -> TaskEntry:
        task = case.task
        assert task is not None
        requests = [case.requested_occlusion, case.requested_trigger, case.hiding]
        content = [task.level, task.video_prompt, *requests, task.camera_prompt, task.end_state]
        if task.expected_process:
            content.append(task.expected_process)
        return TaskEntry(
            id=case.id,
            level=task.level,
            occlusion=case.hiding,
            digest=json_sha256([*content, self.digest(task.frame)])[:16],
            missing=case.missing,
            video=case.video,
            frame=task.frame,
            derived=task.derived,
            released=task.released and not task.derived,
            hidden_for=task.hidden_for,
            own_scene=task.own_scene,
            own_category=task.own_category,
            prompt=task.camera_prompt if case.camera else task.video_prompt,
        )

    def _has_verdicts(self, task: TaskEntry) -> bool:
        judgings = self.changes.run.judgings
        return any(
            task.id in judging.results and judging.results[task.id].last_with_votes.verdicts
            for judging in judgings
        )

    def _refuse_twins_over_hidden(self, current: Mapping[str, TaskEntry]) -> None:
        """Either would take the other's place, even where their videos share an outputs folder."""
        run = self.changes.run
        kind = replace(run, tasks=dict(current)).twin_kind
        displaced = [task for task in run.tasks.values() if task.id not in current]
        if kind != run.twin_kind and any(map(self._has_verdicts, displaced)):
            held = f"{run.twin_kind} twins" if run.twin_kind else f"hidden tasks, not for {kind} twins"
            raise SetupError(f"{run.folder} holds results for {held}. {ELSEWHERE}.")

    def _refuse_another_model(self, current: Mapping[str, TaskEntry]) -> None:
        run = self.changes.run
        same_folder = run.outputs is None or run.outputs.resolve() == self.submission.folder.resolve()
        for old in (task for task in run.tasks.values() if task.annotations or self._has_verdicts(task)):
            video = current[old.id].video if old.id in current else None
            if old.video_sha256 and not same_folder and self.digest(video) != old.video_sha256:
                raise FolderInUse(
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
        if seen and present:
            if seen != present:
                return True
        elif old.video.parent.name != video.parent.name:
            return True
        frame = final_frame_path(self.changes.run.folder, old.id)
        if not (present and frame.is_file() and video.stat().st_mtime > frame.stat().st_mtime):
            return False
        from stevo_plugin.video.frames import ends_with

        return not ends_with(video, frame)

    def _carry_over(self, old: TaskEntry, new: TaskEntry) -> TaskEntry:
        new = replace(new, listed=old.listed, annotations=old.annotations, extra=old.extra)
        if old.listed:
            new.video_sha256 = self.digest(new.video)
        if old.video_sha256 and new.video_sha256 is None:
            # Our verdicts come back from the votes when the video does. The reference's could not.
            new.video_sha256 = old.video_sha256
            self.changes.drop(
                old.id,
                lambda result: not result.imported and (new.missing or bool(result.last_with_votes.verdicts)),
            )
        elif earlier := self._replaced_video(old, new):
            self.changes.drop(old.id)
            # The reference's labels name no video, and one may stand in its file alone.
            for name, label in task_labels(self.changes.run, new).items():
                if label.answers or label.problem or name in new.annotations:
                    new.annotations.setdefault(name, dict(label.answers)).setdefault("video_sha256", earlier)
        elif new.digest != old.digest or new.missing or new.video_sha256 != old.video_sha256:
            self.changes.drop(old.id, lambda result: not result.imported)
        if new.video_sha256 == old.video_sha256 and not new.missing:
            new.hidden_seconds = old.hidden_seconds
        if new.video is None and old.digest is None:
            new.video = old.video
        return new

    def _replaced_video(self, old: TaskEntry, new: TaskEntry) -> str | None:
        """The hash of the video that the folder's results are about, if the map now has another."""
        if not self._reference_saw_another(old, new.video):
            return old.video_sha256 if old.video_sha256 != new.video_sha256 else None
        seen = self.digest(old.video)
        return seen if seen and seen != new.video_sha256 else "unknown"
