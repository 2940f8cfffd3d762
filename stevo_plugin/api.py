"""STEVO-Bench from Python: `generate` fills a folder with videos, and `evaluate` judges it as pytest does."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stevo_plugin.errors import SetupError, StevoError
from stevo_plugin.evaluation.job import load_job
from stevo_plugin.evaluation.outcome import Evaluation, evaluation_of
from stevo_plugin.evaluation.session import load_gate, run_session
from stevo_plugin.evaluation.settings import EnsembleFactory, Settings, read_settings
from stevo_plugin.judges import Judge
from stevo_plugin.options import OPTIONS
from stevo_plugin.voting import Ensemble

if TYPE_CHECKING:
    from generation.stevo_generation.python_api import GenerationResult, VideoRequest, generate

__all__ = ["Evaluation", "GenerationResult", "SetupError", "VideoRequest", "evaluate", "generate"]

_Path = str | os.PathLike[str]
_Judges = str | Judge | Ensemble | Sequence[str | Judge]


def evaluate(
    outputs: _Path | Sequence[_Path],
    *,
    judge: _Judges | None = None,
    criterion_judge: Mapping[str, _Judges] | Sequence[str] | None = None,
    verbose: bool = False,
    **options: Any,
) -> Evaluation:
    """Judge the videos in `outputs`, write the run folder, and run the gate if there is one.

    Every pytest option is a keyword: `--stevo-run-name=next` is `run_name="next"`. A repeatable one takes a
    list, and `min` and `margin` a dict as well. A judge is a name, a `Judge`, a list of them for a panel,
    or a whole `Ensemble`. Nothing is printed unless `verbose`.

    Raises `SetupError`, before any call, for whatever pytest would refuse with exit code 4.
    """
    given = {name.replace("_", "-"): value for name, value in options.items()}
    _refuse_unknown(given)
    by_criterion = dict(criterion_judge) if isinstance(criterion_judge, Mapping) else {}
    given |= {
        "outputs": outputs,
        "judge": _names(judge),
        "criterion-judge": {name: _names(each) for name, each in by_criterion.items()} or criterion_judge,
    }
    say = _print if verbose else None
    try:
        settings = read_settings(given)
        if not settings.outputs:
            raise SetupError("Give the folder that holds the videos, as in evaluate('outputs/run').")
        ensembles, gate = _ensembles(settings, judge, by_criterion), load_gate(settings)
        job = load_job(settings)
        ending = run_session(job, gate, ensembles, say=say)
    except StevoError as error:
        raise error if isinstance(error, SetupError) else SetupError(str(error)) from None
    evaluation = evaluation_of(job, ending)
    if say:
        say(evaluation.text.splitlines())
    return evaluation


def __getattr__(name: str) -> Any:
    """Generation is loaded when it is first asked for, since the video libraries are slow to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    package = "generation.stevo_generation"
    # Found by its path, because a trainer may have a `generation` module of its own.
    if spec := PathFinder.find_spec(package, [str(Path(__file__).parents[1] / "generation")]):
        sys.modules.setdefault(package, module_from_spec(spec))
    return getattr(import_module(f"{package}.python_api"), name)


def _refuse_unknown(given: Iterable[str]) -> None:
    known = [name for name, _, _ in OPTIONS]
    for name in (name for name in given if name not in known):
        close = [each.replace("-", "_") for each in get_close_matches(name, known, 1)]
        hint = f" Did you mean {close[0]}?" if close else ""
        raise SetupError(f"evaluate has no option {name.replace('-', '_')!r}.{hint}")


def _members(judges: _Judges | None) -> list[str | Judge]:
    if isinstance(judges, Ensemble):
        return list(judges.judges)
    members = [] if judges is None else list(judges) if isinstance(judges, list | tuple) else [judges]
    if strays := [each for each in members if not isinstance(each, str | Judge)]:
        raise SetupError(
            f"A judge is a name such as 'gemini:MODEL', a Judge or an Ensemble, not {strays[0]!r}."
        )
    return [each for each in members if isinstance(each, str | Judge)]


def _names(judges: _Judges | None) -> list[str]:
    return [each if isinstance(each, str) else each.name for each in _members(judges)]


def _ensembles(
    settings: Settings, judge: _Judges | None, by_criterion: Mapping[str, _Judges]
) -> dict[str, Ensemble]:
    factory, ensembles = EnsembleFactory(settings), {}
    for name in settings.criteria:
        chosen = by_criterion.get(name) or settings.criterion_judges.get(name) or judge
        if not isinstance(chosen, Ensemble):
            chosen = factory.ensemble(name, factory.judges(_members(chosen)))
        ensembles[name] = chosen
    return ensembles


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)
