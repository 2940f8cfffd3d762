"""In what a model's runs differ from those behind the paper's table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from stevo_plugin.benchmark.released import RELEASED_SCENES
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.checkout import EDITED
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary_format import judge_names
from stevo_plugin.scoring.cautions import doubtful_verdicts
from stevo_plugin.scoring.coverage import is_complete
from stevo_plugin.scoring.released_tasks import has_edited_tasks, is_of_released_tasks
from stevo_plugin.scoring.table import AnswerTable

PAPER_MODEL = "gemini-3.1-pro-preview"
PAPER_VOTES = 3
_PAPER = PROTOCOLS["paper"]
_PAPER_JUDGES = (f"gemini:{PAPER_MODEL}", f"vertex:{PAPER_MODEL}")


@dataclass(frozen=True)
class Departure:
    kind: Literal[
        "screening",
        "tasks",
        "edited_tasks",
        "camera_tasks",
        "generation_prompts",
        "sample",
        "unfinished",
        "incomplete",
        "protocol",
        "imported",
        "prompts",
        "edited_prompts",
        "judge",
        "predictions",
        "votes",
        "mode",
        "doubtful",
    ]
    value: str = ""
    """What the run has in place of the paper's, where the kind does not say it all."""


def departures_from_paper(seeds: Sequence[Run]) -> list[Departure]:
    """Empty for a model that can be ranked among the published ones."""
    return list(dict.fromkeys(departure for run in seeds for departure in _departures(run)))


def _departures(run: Run) -> Iterator[Departure]:
    yield from _in_tasks(run)
    if run.screening:
        yield Departure("screening")
        return
    if run.protocol_name != _PAPER.name:
        yield Departure("protocol", run.protocol_name)
    for name in run.protocol.criteria:
        if name in run.active:
            yield from _in_judging(run, run.active[name])


def _in_tasks(run: Run) -> Iterator[Departure]:
    if not is_of_released_tasks(run):
        yield Departure("tasks")
    elif run.camera and len(run.expected) != RELEASED_SCENES:
        yield Departure("camera_tasks")
    if has_edited_tasks(run):
        yield Departure("edited_tasks")
    if run.made_with("benchmark_prompts") is False:
        yield Departure("generation_prompts")
    if run.sample is not None and len(run.sample) < len(run.expected):
        yield Departure("sample", str(len(run.sample)))
    elif doubtful_verdicts(run, run.protocol.metrics, run.tasks):
        yield Departure("doubtful")
    elif not is_complete(run):
        yield Departure("incomplete" if AnswerTable([run]).finished else "unfinished")


def _in_judging(run: Run, judging: Judging) -> Iterator[Departure]:
    settings = judging.settings
    if settings is None or any(result.imported for result in judging.results.values()):
        yield Departure("imported")
    if settings is None:
        return
    if not judging.by_authors:
        yield Departure("prompts")
    elif (judging.commit or "").endswith(EDITED):
        yield Departure("edited_prompts")
    judges = " + ".join(judge_names(settings))
    if judges not in _PAPER_JUDGES:
        yield Departure("judge", judges)
    else:
        yield from _in_predictions(run, judging)
    if settings["ensemble_size"] != PAPER_VOTES:
        yield Departure("votes", str(settings["ensemble_size"]))
    elif settings["ensemble_mode"] != CRITERIA[judging.criterion].mode:
        yield Departure("mode", f"{judging.criterion} by {settings['ensemble_mode']}")


def _in_predictions(run: Run, judging: Judging) -> Iterator[Departure]:
    for result in judging.results.values():
        prediction = run.predictions.get(result.prediction or "")
        if prediction and prediction.judge not in _PAPER_JUDGES:
            yield Departure("predictions", prediction.judge)
