"""The runs that a report shows beside the named one: its other seeds, the baseline and the visible twins."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.result import Comparison
from stevo_plugin.records import read_stored
from stevo_plugin.refusals.seeds import check_seeds
from stevo_plugin.reporting.gate import GateReport
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import REPORT, SUMMARY
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.staleness import mark_stale_together
from stevo_plugin.scoring.paired import Paired, task_pairs
from stevo_plugin.scoring.parts import criteria_of, scored_part, with_judges_of
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.storage import file_name, write_json

_LAST_BUILD = Path(".filmstrips", "last_build.json")


@dataclass(frozen=True)
class LastBuild:
    """What the page in a run folder was built with, as paths from that folder."""

    baselines: list[str] = field(default_factory=list)
    visible: list[str] = field(default_factory=list)
    format_version: Literal[1] = 1


@dataclass
class ReportRuns:
    folder: Path
    """Where the page is written."""
    seeds: list[Run]
    slugs: list[str]
    """The judges that the folder keeps side by side."""
    gate: GateReport | None
    last_build: LastBuild
    baselines: list[Run] = field(default_factory=list)
    gated_against: bool = False
    """The gate was decided against `baselines`."""
    gate_outdated: bool = False
    """The stored gate is left out, because votes that it rests on have been overwritten."""
    visible: list[Run] = field(default_factory=list)
    gone: list[tuple[str, str]] = field(default_factory=list)
    """Each option and run of the last build that cannot be used again."""


def gather_runs(
    folders: Sequence[Path], baselines: Sequence[Path], visible: Sequence[Path], judge: str | None
) -> ReportRuns:
    """What is not named is taken from the gate, or else from the last build, so that no section is lost."""
    whole = [load_run(folder) for folder in folders]
    first = whole[0]
    gate = stored_gate(first)
    if gate and len(whole) == 1:
        whole = _gate_seeds(first, gate) or whole
    seeds = [run.judged_by(judge) for run in whole] if judge else whole
    check_seeds(seeds)
    # A gate speaks only of the seeds and the judges that it saw.
    same_judges = all(chosen.active == run.active for chosen, run in zip(seeds, whole, strict=True))
    if not same_judges or any(run.gate != first.gate for run in whole):
        gate = None
    if gate and len(seeds) > len(gate.candidates):
        gate = None

    last = _last_build(first.folder)
    build = LastBuild(
        [os.path.relpath(path, first.folder) for path in baselines] or last.baselines,
        [os.path.relpath(path, first.folder) for path in visible] or last.visible,
    )
    runs = ReportRuns(first.folder, seeds, first.slugs if first.by_judge else [], gate, build)
    found = [load_run(path) for path in baselines]
    if gate and not found:
        found = _gate_baselines(seeds, gate)
    found = found or _runs_of_last_build(runs, "--baseline", last.baselines)
    mark_stale_together([*seeds, *found])
    runs.baselines = [with_judges_of(run, seeds[0]) for run in found]
    check_seeds(runs.baselines)
    runs.gated_against = gate is not None and _were_gated(gate, seeds, runs.baselines)
    if gate and _is_outdated(gate, seeds, runs.baselines):
        runs.gate, runs.gated_against, runs.gate_outdated = None, False, True
    runs.visible = [load_run(path) for path in visible] or _runs_of_last_build(
        runs, "--visible", last.visible
    )
    return runs


def _runs_of_last_build(runs: ReportRuns, option: str, paths: Sequence[str]) -> list[Run]:
    found = []
    for path in paths:
        try:
            found.append(load_run(Path(os.path.normpath(runs.folder / path))))
        except SetupError:
            runs.gone.append((option, Path(path).name))
    return found if len(found) == len(paths) else []


def _last_build(folder: Path) -> LastBuild:
    """Deleting the page forgets it."""
    if not (folder / REPORT).is_file():
        return LastBuild()
    try:
        return TypeAdapter(LastBuild).validate_json(read_stored(folder / _LAST_BUILD))
    except (OSError, ValidationError):
        return LastBuild()


def remember_build(folder: Path, build: LastBuild) -> None:
    if build != LastBuild() or (folder / _LAST_BUILD).exists():
        write_json(folder / _LAST_BUILD, asdict(build))


@cache
def _gate_format() -> TypeAdapter[GateReport]:
    return TypeAdapter(GateReport)


def stored_gate(run: Run) -> GateReport | None:
    if run.gate is None:
        return None
    try:
        return _gate_format().validate_python(run.gate)
    except ValidationError as error:
        raise SetupError(
            f"The gate in {run.folder / SUMMARY} is damaged. Run the judging command again: "
            "stored votes are not paid for twice."
        ) from error


def _gate_seeds(run: Run, gate: GateReport) -> list[Run] | None:
    """The seeds that the gate pooled, if they lie beside the run and still carry that gate."""
    if run.name not in gate.candidates:
        return None
    others = _runs_beside(run, [name for name in gate.candidates if name != run.name])
    if others is None or any(other.gate != run.gate for other in others):
        return None
    return sorted([run, *others], key=lambda seed: gate.candidates.index(seed.name))


def _gate_baselines(seeds: Sequence[Run], gate: GateReport) -> list[Run]:
    found = _baselines_beside(seeds, gate)
    return found if _were_gated(gate, seeds, found) else []


def _baselines_beside(seeds: Sequence[Run], gate: GateReport) -> list[Run]:
    """The gate records names, so its baselines are looked for beside the run."""
    if not set(gate.baselines).isdisjoint(seed.name for seed in seeds):
        return []
    return [with_judges_of(each, seeds[0]) for each in _runs_beside(seeds[0], gate.baselines) or ()]


def _is_outdated(gate: GateReport, seeds: Sequence[Run], shown: Sequence[Run]) -> bool:
    """Whether an overwrite has reached either side since the gate decided."""
    if any(seed.gate is None for seed in seeds):  # marked stale by the baseline's store
        return True
    baselines = list(shown)
    if [each.name for each in baselines] != gate.baselines:
        baselines = _baselines_beside(seeds, gate)
    gated = [each.metric for each in gate.comparisons if each.status != "not gated"]
    known_gaps = {gap.task_id for gap in gate.without_verdict}
    tasks = scored_part(seeds[0]).tasks.keys() - known_gaps
    judgings = [
        run.active[name] for run in baselines for name in criteria_of(run, gated) if name in run.active
    ]
    if any(not tasks.isdisjoint(judging.unfinished) for judging in judgings):
        return True
    voted_afresh = any(result.overwrites for judging in judgings for result in judging.results.values())
    return voted_afresh and not _were_gated(gate, seeds, baselines)


def _were_gated(gate: GateReport, seeds: Sequence[Run], baselines: Sequence[Run]) -> bool:
    """Whether these folders have the flips that the gate saw. Other runs may have taken their names since."""
    if not baselines or len(baselines) != len(gate.baselines):
        return False
    if len(seeds) != len(gate.candidates):
        return [each.name for each in baselines] == gate.baselines
    model, baseline = AnswerTable(seeds), AnswerTable(baselines)
    gaps = {gap.task_id for gap in gate.without_verdict}
    return all(_has_flips_of(comparison, baseline, model, gaps) for comparison in gate.comparisons)


def _runs_beside(run: Run, names: Sequence[str]) -> list[Run] | None:
    try:
        return [load_run(run.folder.parent / file_name(name)) for name in names]
    except SetupError:
        return None


def _has_flips_of(comparison: Comparison, baseline: AnswerTable, model: AnswerTable, gaps: set[str]) -> bool:
    if comparison.metric not in baseline.metrics.keys() & model.metrics.keys():
        return False
    if model.metrics[comparison.metric].share:
        return True  # its questions have comparisons of their own
    pairs = task_pairs(
        model, baseline, comparison.metric, [t for t in model.tasks.values() if t.id not in gaps]
    )
    if not pairs:
        return comparison.status in ("incomplete", "not gated")
    paired = Paired(pairs)
    flipped = {*paired.flipped(-1), *paired.flipped(1)}
    seen = {*comparison.flipped_down, *comparison.flipped_up} - gaps
    # A gate on part of the run does not see every flip.
    return seen == flipped if comparison.tasks - len(gaps) >= paired.tasks else seen <= flipped
