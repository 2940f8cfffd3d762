"""What a person is told about a task: what the judge is told, and nothing that a judge said."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stevo_plugin.benchmark.hiding import requested_occlusion, requested_trigger
from stevo_plugin.benchmark.submission import with_scene_aliases
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.layout import read_report_file, report_name, task_folder
from stevo_plugin.web.review.catalog import Item
from stevo_plugin.web.review.wording import UNHIDDEN_STATE, WORDING

_FACTS = ("requested_occlusion", "requested_trigger", "init2final_edit_prompt")


@dataclass(frozen=True)
class Briefing:
    prompt: str
    frame: Path | None
    facts: Mapping[str, str]
    """Those of `_FACTS` that are known."""
    questions: tuple[str, ...]

    @property
    def unasked(self) -> list[str]:
        """True by rule, for people as for judges, because nothing was requested."""
        return [name for name in self.questions if self.facts.get(QUESTIONS[name].request or "") == "none"]

    @property
    def asked(self) -> list[str]:
        return [name for name in self.questions if name not in self.unasked]

    def question(self, name: str) -> dict[str, str]:
        unhidden = name == "state_evol" and self.facts.get("requested_occlusion") == "none"
        text, guidance = UNHIDDEN_STATE if unhidden else WORDING[name]
        request = self.facts.get(QUESTIONS[name].request or "", "")
        if name == "occlusion_done" and request in " ".join(self.prompt.split()):
            request = ""  # it is long, and the prompt is on the same screen
        return {"name": name, "text": text, "guidance": guidance, "request": request}


def briefing_of(item: Item, tasks: Mapping[str, Task]) -> Briefing:
    """The run folder's own record comes first, then the task file beside its frame, then `tasks`."""
    entry, camera = item.task, bool(item.run.camera)
    own = _tasks_in(entry.frame.parent) if entry.frame and entry.frame.is_file() else {}
    task = own.get(entry.id) or tasks.get(entry.id)
    prompt, facts = entry.prompt, _recorded_facts(item)
    if task:
        told = (requested_occlusion(task, camera=camera), requested_trigger(task), task.end_state)
        facts = dict(zip(_FACTS, told, strict=True)) | facts
        prompt = prompt or (task.camera_prompt if camera else task.video_prompt)
    frames = (entry.frame, task.frame if task else None)
    frame = next((path for path in frames if path and path.is_file()), None)
    return Briefing(prompt, frame, facts, item.run.protocol.questions)


@cache
def _tasks_in(folder: Path) -> dict[str, Task]:
    try:
        return with_scene_aliases(load_tasks(folder))
    except SetupError:
        return {}


def _recorded_facts(item: Item) -> dict[str, str]:
    facts = {"requested_occlusion": "none"} if item.task.occlusion == "none" else {}
    for criterion in CRITERIA.values():
        pattern = report_name(criterion).replace(".json", "*.json")
        for path in sorted(task_folder(item.run.folder, item.task.id).glob(pattern)):
            report = read_report_file(path) or {}
            if "action_prompt" in report:
                report["requested_trigger"] = report["action_prompt"] or "none"
            facts |= {key: report[key] for key in _FACTS if isinstance(report.get(key), str)}
    return facts
