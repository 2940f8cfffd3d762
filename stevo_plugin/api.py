"""STEVO-Bench from Python: `generate` fills a folder with videos, and `evaluate` judges it as pytest does.

A `Scorer` gives rewards to videos in memory.
"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from stevo_plugin.errors import SetupError, StevoError
from stevo_plugin.evaluation.api_result import Evaluation, evaluation_of
from stevo_plugin.evaluation.job import load_job
from stevo_plugin.evaluation.keywords import settings_of
from stevo_plugin.evaluation.session import load_gate, run_session
from stevo_plugin.options import AnyPath, Options
from stevo_plugin.spelling import AS_KEYWORDS

if TYPE_CHECKING:
    from generation.stevo_generation.python_api import GenerationResult, VideoRequest, generate
    from stevo_plugin.rewards.score import Score, ScoringStopped
    from stevo_plugin.rewards.scorer import Scorer
    from stevo_plugin.rewards.task import Task

__all__ = [
    "Evaluation",
    "GenerationResult",
    "Score",
    "Scorer",
    "ScoringStopped",
    "SetupError",
    "Task",
    "VideoRequest",
    "evaluate",
    "generate",
]
_REWARD_MODULES = {"Score": "score", "ScoringStopped": "score", "Scorer": "scorer", "Task": "task"}


def evaluate(
    outputs: AnyPath | Sequence[AnyPath], *, verbose: bool = False, **options: Unpack[Options]
) -> Evaluation:
    """Judge the videos in `outputs`, write the run folder, and run the gate if there is one.

    Every pytest option is a keyword: `--stevo-run-name=next` is `run_name="next"`. A repeatable one takes a
    list, and `min` and `margin` a dict as well. A judge is a name, a `Judge`, a list of them for a panel,
    or a whole `Ensemble`. Nothing is printed unless `verbose`.

    Raises `SetupError`, before any call, for whatever pytest would refuse with exit code 4.
    """
    say = _print if verbose else None
    try:
        settings, ensembles = settings_of({"outputs": outputs, **options}, caller="evaluate")
        if not settings.outputs:
            raise SetupError("Give the folder that holds the videos, as in evaluate('outputs/run').")
        gate = load_gate(settings)
        job = load_job(settings)
        ending = run_session(job, gate, ensembles, say=say)
    except StevoError as error:
        raise SetupError(AS_KEYWORDS.of(str(error))) from None
    evaluation = evaluation_of(job, ending)
    evaluation = replace(evaluation, text=AS_KEYWORDS.of(evaluation.text))
    if say:
        say(evaluation.text.splitlines())
    return evaluation


def __getattr__(name: str) -> Any:
    """Generation and rewards are loaded on first use, since the video libraries are slow to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _REWARD_MODULES:
        return getattr(import_module(f"stevo_plugin.rewards.{_REWARD_MODULES[name]}"), name)
    package = "generation.stevo_generation"
    # Found by its path, because a trainer may have a `generation` module of its own.
    if spec := PathFinder.find_spec(package, [str(Path(__file__).parents[1] / "generation")]):
        sys.modules.setdefault(package, module_from_spec(spec))
    return getattr(import_module(f"{package}.python_api"), name)


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(AS_KEYWORDS.of(line), flush=True)
