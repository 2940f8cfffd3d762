"""What the report says of why tasks fail: the failure modes, each diagnosis, and the cost of hiding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stevo_plugin.reporting.diagnosis import count_text, mode_notes
from stevo_plugin.reporting.hiding_cost import GROUP_TITLES, hiding_notes, hiding_warnings
from stevo_plugin.runs.failure_modes import MODE_TITLES
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.diagnosis import UNNAMED, Diagnosis, mode_rows
from stevo_plugin.scoring.hiding_cost import METRIC, HidingCost, ScenePair
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.web.report.question_rows import report_behind, text_of
from stevo_plugin.web.report.videos import ShownVideo, videos_of


@dataclass(frozen=True)
class TaskDiagnosis:
    title: str
    """Empty where the diagnosis failed."""
    reason: str
    evidence: dict[str, str]


class Explanations:
    group_titles = GROUP_TITLES
    mode_rows = staticmethod(mode_rows)
    count_text = staticmethod(count_text)
    mode_notes = staticmethod(mode_notes)
    hiding_notes = staticmethod(hiding_notes)
    hiding_warnings = staticmethod(hiding_warnings)

    def __init__(
        self,
        model: AnswerTable,
        baseline: AnswerTable | None,
        cost: HidingCost | None,
        visible: Sequence[Run],
    ) -> None:
        self.cost = cost
        diagnosis = Diagnosis(model.runs, baseline.runs if baseline else [])
        self.against = diagnosis.against
        self.modes = {
            name: found
            for name, found in diagnosis.modes.items()
            if found["failed"] or (name in self.against and self.against[name].changes)
        }
        self.pairs: dict[str, ScenePair] = {}
        """By hidden video."""
        self.twins: dict[str, ShownVideo] = {}
        """By hidden video, the scene in full view."""
        self.openings: dict[str, str] = {}
        """By scene, the hidden video that shows why it is in its group."""
        if cost:
            self._pair_videos(cost, model, AnswerTable(visible))

    def _pair_videos(self, cost: HidingCost, model: AnswerTable, visible: AnswerTable) -> None:
        scenes = {task.id: scene for scene in cost.scenes for task in scene.hidden.tasks}
        for video in videos_of(model):
            status = video.metric_status(METRIC)
            if video.task.id not in scenes or status not in ("passed", "failed"):
                continue
            scene = self.pairs[video.id] = scenes[video.task.id]
            in_view = [
                ShownVideo(task.id, seed, seed.run.tasks[task.id])
                for seed in visible.seeds
                for task in scene.visible.tasks
                if task.id in seed.values(METRIC)
            ]
            # A side fails if any of its videos does, so a failing one is the one to show.
            self.twins[video.id] = min(in_view, key=lambda twin: twin.metric_status(METRIC) == "passed")
            if status == "failed" or scene.hidden.share == 1:
                self.openings.setdefault(scene.name, video.id)

    def tags(self, video: ShownVideo) -> Iterator[str]:
        """For the filters of the task list."""
        for name, result in video.run.results(video.task.id).items():
            failed = any(video.row(question).passed is False for question in result.criterion.verdict_names)
            if name in MODE_TITLES and failed:
                known = [mode for mode in MODE_TITLES[name] if mode in result.modes]
                yield from (f"mode.{name}-{mode}" for mode in known or [UNNAMED])
        if video.id in self.pairs:
            yield f"twin.{self.pairs[video.id].group}"

    def diagnosis(self, video: ShownVideo) -> TaskDiagnosis | None:
        row = video.row("state_evol")
        result = row.result
        if result is None or row.passed is not False:
            return None
        titles = [title for mode, title in MODE_TITLES["state"].items() if mode in result.modes]
        if not titles:
            return TaskDiagnosis("", result.diagnosis_error, {}) if result.diagnosis_error else None
        stored = report_behind(video.run, video.task, result).get("diagnosis")
        vote = stored if isinstance(stored, dict) and stored.get("failure_mode") in result.modes else {}
        evidence = {name: text for name in ("before", "after") if (text := text_of(vote.get(name)))}
        return TaskDiagnosis(titles[0], text_of(vote.get("notes")), evidence)
