"""The caption of a table for a paper: how its models were judged, and what a reader must know."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from stevo_plugin.criteria.checkout import EDITED
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.prompts_used import prompts_used
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.scoring.cautions import imported_verdicts
from stevo_plugin.scoring.coverage import is_complete
from stevo_plugin.scoring.leaderboard import Leaderboard, RankedModel
from stevo_plugin.scoring.parts import criteria_of
from stevo_plugin.scoring.released_tasks import are_of_released_tasks, has_edited_tasks
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.text import counted

_HASH_SHOWN = 7
_Seeds = Mapping[str, Sequence[Run]]
"""By model."""


def authors_prompts_text(run: Run) -> str | None:
    """None for a run under other prompts."""
    prompts = prompts_used(run)
    if prompts is None or prompts["source"] != "authors":
        return None
    commit = prompts["commit"]
    if commit is None:
        return f"the authors' prompts (hash {prompts['hash'][:_HASH_SHOWN]})"
    edited = ", edited" if commit.endswith(EDITED) else ""
    return f"the authors' prompts (commit {commit[:_HASH_SHOWN]}{edited})"


def caption_of(
    subject: str, board: Leaderboard, models: Sequence[RankedModel], metrics: Sequence[str]
) -> str:
    seeds = {each.model: board.models[each.model].runs for each in models}
    of_benchmark = are_of_released_tasks(board.runs_of(models))
    sentences = [
        f"{subject}, in %, with 95% intervals.",
        *_about_judges(seeds, metrics, of_benchmark=of_benchmark),
        *_about_tasks(seeds, models),
        *_about_verdicts(seeds, metrics),
    ]
    return " ".join(sentences)


def _about_judges(seeds: _Seeds, metrics: Sequence[str], *, of_benchmark: bool) -> Iterator[str]:
    runs = _all_runs(seeds)
    judges = dict.fromkeys(
        _judge_text(run.active[name])
        for run in runs
        for name in criteria_of(run, metrics)
        if name in run.active
    )
    protocols = " and ".join(dict.fromkeys(run.protocol_name for run in runs))
    yield f"Judged by {'; '.join(judges) or 'no judge yet'}, under the {protocols} protocol."
    if prompts := dict.fromkeys(filter(None, map(authors_prompts_text, runs))):
        yield f"The judge was given {' and '.join(prompts)}."
    reworded = _models_where(seeds, lambda run: prompts_used(run) and not run.by_authors)
    if reworded and of_benchmark:
        which = f" for {reworded}" if prompts else ""
        yield f"The rubrics are not the authors' prompts{which}, so published scores are not comparable."


def _about_tasks(seeds: _Seeds, models: Sequence[RankedModel]) -> Iterator[str]:
    if any(len(runs) > 1 for runs in seeds.values()):
        yield "Seeds are averaged within each task."
    if len({each.camera for each in models}) > 1:
        yield "Text and camera models have different tasks, so compare within a block."
    if twin_kind := _all_runs(seeds)[0].twin_kind:
        yield f"The tasks are derived {twin_kind} twins, and not the benchmark's own."
    if edited := _models_where(seeds, has_edited_tasks):
        yield f"Some of the benchmark's tasks were edited for {edited}."


def _about_verdicts(seeds: _Seeds, metrics: Sequence[str]) -> Iterator[str]:
    if imported := _models_where(seeds, lambda run: imported_verdicts(run, metrics, run.tasks)):
        yield f"Verdicts that the reference cast, under its own rubrics, count for {imported}."
    if rewritten := _models_where(seeds, lambda run: run.made_with("benchmark_prompts") is False):
        yield f"Made with other prompts than the tasks' own: {rewritten}."
    if unfinished := _models_where(seeds, lambda run: not AnswerTable([run]).finished):
        yield f"Judging is unfinished for {unfinished}. Such a cell gives the range that it can end in."
    if any(run.screening for run in _all_runs(seeds)):
        yield SCREENING_NOTICE
    elif lacking := _models_where(seeds, lambda run: AnswerTable([run]).finished and not is_complete(run)):
        yield f"Some tasks lack a verdict, and are left out, for {lacking}."


def _all_runs(seeds: _Seeds) -> list[Run]:
    return [run for runs in seeds.values() for run in runs]


def _models_where(seeds: _Seeds, holds: Callable[[Run], object]) -> str:
    return ", ".join(name for name, runs in seeds.items() if any(map(holds, runs)))


def _judge_text(judging: Judging) -> str:
    if judging.settings is None:
        return f"{judging.slug} (the reference's rubrics)"
    models = " + ".join(judge["model"] for judge in judging.settings["judges"])
    return f"{models} ({counted(judging.settings['ensemble_size'], 'vote')})"
