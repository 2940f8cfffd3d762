"""The videos that can be labelled, under ids that tell nothing about them, and what is asked of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from stevo_plugin.agreement.raters import draw_of
from stevo_plugin.benchmark.hiding import requested_occlusion, requested_trigger
from stevo_plugin.benchmark.submission import with_scene_aliases
from stevo_plugin.benchmark.task import Task, is_visible, load_tasks
from stevo_plugin.criteria.criterion import Question
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.folder import find_runs, load_run
from stevo_plugin.runs.layout import SUMMARY, read_report_file, report_name, task_folder
from stevo_plugin.runs.run import Run, TaskEntry

_FACTS = ("requested_occlusion", "requested_trigger", "init2final_edit_prompt")


@dataclass(frozen=True)
class ReviewVideo:
    """One run's video of one task."""

    run: Run
    task: TaskEntry
    video: Path

    @cached_property
    def id(self) -> str:
        """The same after a restart, so that an open page goes on saving."""
        return json_sha256([str(self.run.folder), self.task.id])[:24]

    @property
    def split(self) -> bool:
        results = self.run.results(self.task.id).values()
        return any(tally.split for result in results for tally in result.tallies.values())


@dataclass(frozen=True)
class LabelForm:
    """What a person is told and asked about a video: what the judge is, and nothing that a judge said."""

    prompt: str
    frame: Path | None
    facts: Mapping[str, str]
    """Those of `_FACTS` that are known."""
    questions: Sequence[Question]

    @property
    def by_rule(self) -> list[str]:
        """True with no question, for people as for judges, because nothing was requested."""
        return [each.name for each in self.questions if self.facts.get(each.request or "") == "none"]

    @property
    def asked(self) -> dict[str, Question]:
        return {each.name: each for each in self.questions if each.name not in self.by_rule}

    def wording(self, question: Question) -> dict[str, str]:
        in_view = self.facts.get("requested_occlusion") == "none"
        text, guidance = question.for_people
        if in_view and question.for_people_in_view:
            text, guidance = question.for_people_in_view
        request = self.facts.get(question.request or "", "")
        if question.request == "requested_occlusion" and request in " ".join(self.prompt.split()):
            request = ""  # it is long, and the prompt is on the same screen
        return {"name": question.name, "text": text, "guidance": guidance, "request": request}


class Catalog:
    """Follows the runs' summaries, which a judge may be writing meanwhile."""

    def __init__(
        self,
        paths: Sequence[Path],
        tasks: Mapping[str, Task],
        *,
        seed: int = 0,
        exclude_baseline: bool = False,
    ) -> None:
        self.folders = [folder.resolve() for folder in find_runs(paths)]
        self._tasks = tasks
        self.seed = seed
        self._exclude_baseline = exclude_baseline
        self._loaded: dict[Path, tuple[object, dict[str, ReviewVideo]]] = {}

    def items(self) -> list[ReviewVideo]:
        """In the seeded order. One task's videos stand together, shuffled anew for each task."""
        found = [item for folder in self.folders for item in self._items_in(folder).values()]
        return sorted(found, key=lambda item: (draw_of(item.task.id, self.seed), item.id))

    def find(self, item_id: str) -> ReviewVideo | None:
        for folder in self.folders:
            if item_id in (self._loaded[folder][1] if folder in self._loaded else self._items_in(folder)):
                return self._items_in(folder).get(item_id)
        return None

    def form(self, item: ReviewVideo) -> LabelForm:
        """The run folder's own record comes first, then the task file beside its frame, then `tasks`."""
        run, entry, camera = item.run, item.task, bool(item.run.camera)
        own = _tasks_in(entry.frame.parent) if entry.frame and entry.frame.is_file() else {}
        task = own.get(entry.id) or self._tasks.get(entry.id)
        prompt, facts = entry.prompt, _recorded_facts(item)
        if task:
            told = (requested_occlusion(task, camera=camera), requested_trigger(task), task.end_state)
            facts = dict(zip(_FACTS, told, strict=True)) | facts
            prompt = prompt or (task.camera_prompt if camera else task.video_prompt)
        frames = (entry.frame, task.frame if task else None)
        frame = next((path for path in frames if path and path.is_file()), None)
        names = (*run.protocol.questions, *run.extra_criteria)
        return LabelForm(prompt, frame, facts, [run.questions[name] for name in names])

    def _items_in(self, folder: Path) -> dict[str, ReviewVideo]:
        try:
            status = (folder / SUMMARY).stat()
        except OSError as error:
            raise SetupError(f"Cannot read {folder / SUMMARY} ({error.strerror}). Put it back.") from error
        state = (status.st_ino, status.st_size, status.st_mtime_ns)
        if folder not in self._loaded or self._loaded[folder][0] != state:
            run = load_run(folder)
            items = [
                ReviewVideo(run, task, task.video)
                for task in run.tasks.values()
                if task.listed and task.video and not (self._exclude_baseline and is_visible(task.id))
            ]
            self._loaded[folder] = state, {item.id: item for item in items if item.video.is_file()}
        return self._loaded[folder][1]


@cache
def _tasks_in(folder: Path) -> dict[str, Task]:
    try:
        return with_scene_aliases(load_tasks(folder))
    except SetupError:
        return {}


def _recorded_facts(item: ReviewVideo) -> dict[str, str]:
    facts = {"requested_occlusion": "none"} if item.task.occlusion == "none" else {}
    for criterion in item.run.criteria.values():
        pattern = report_name(criterion).replace(".json", "*.json")
        for path in sorted(task_folder(item.run.folder, item.task.id).glob(pattern)):
            report = read_report_file(path) or {}
            if "action_prompt" in report:
                report["requested_trigger"] = report["action_prompt"] or "none"
            facts |= {key: report[key] for key in _FACTS if isinstance(report.get(key), str)}
    return facts
