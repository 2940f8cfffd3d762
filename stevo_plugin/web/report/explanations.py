"""What the report says of why tasks fail: the failure modes, each diagnosis, and the cost of hiding."""

from collections.abc import Iterator
from dataclasses import dataclass

from stevo_plugin.runs.failure_modes import MODE_TITLES
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.diagnosis import UNNAMED, Diagnosis, count_text, mode_rows
from stevo_plugin.scoring.hiding_cost import GROUP_TITLES, HidingCost, ScenePair
from stevo_plugin.web.report.cards import report_behind, text_of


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

    def __init__(self, run: Run, baseline: Run | None, cost: HidingCost | None) -> None:
        self._run, self.cost = run, cost
        diagnosis = Diagnosis([run], [baseline] if baseline else [])
        self.against = diagnosis.against
        self.modes = {
            name: found
            for name, found in diagnosis.modes.items()
            if found["failed"] or (name in self.against and self.against[name].changes)
        }
        scenes = cost.scenes if cost else []
        self.pairs: dict[str, ScenePair] = {task.id: each for each in scenes for task in each.hidden.tasks}

    def tags(self, task_id: str) -> Iterator[str]:
        """For the filters of the task list."""
        for name, result in self._run.results(task_id).items():
            if name in MODE_TITLES and result.status == "failed":
                known = [mode for mode in MODE_TITLES[name] if mode in result.modes]
                yield from (f"mode.{name}-{mode}" for mode in known or [UNNAMED])
        if task_id in self.pairs:
            yield f"twin.{self.pairs[task_id].group}"

    def diagnosis(self, task_id: str) -> TaskDiagnosis | None:
        result = self._run.results(task_id).get("state")
        if result is None or result.status != "failed":
            return None
        titles = [title for mode, title in MODE_TITLES["state"].items() if mode in result.modes]
        if not titles:
            return TaskDiagnosis("", result.diagnosis_error, {}) if result.diagnosis_error else None
        stored = report_behind(self._run, self._run.tasks[task_id], result).get("diagnosis")
        vote = stored if isinstance(stored, dict) and stored.get("failure_mode") in result.modes else {}
        evidence = {name: text for name in ("before", "after") if (text := text_of(vote.get(name)))}
        return TaskDiagnosis(titles[0], text_of(vote.get("notes")), evidence)
