"""The reference's `summarize_results`: its statistics in summary.json, and its printed tables."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from stevo_plugin.benchmark.task import is_visible
from stevo_plugin.criteria.protocols import Verdicts
from stevo_plugin.errors import SetupError
from stevo_plugin.results.annotations import human_majority
from stevo_plugin.results.folder import editing, load_run
from stevo_plugin.results.layout import SUMMARY
from stevo_plugin.results.run import SCREENING_NOTICE, Run
from stevo_plugin.results.scores import reference_averages
from stevo_plugin.results.summary import summary_of
from stevo_plugin.results.tables import Block, Table

# As in the reference, Physics and Phys.Inac are the share of videos with a flaw: lower is better.
_QUALITY = {
    "paper": {"Physics": "avg_artifact", "Coherence": "avg_coherence"},
    "physics": {"Phys.Inac": "avg_physical_inaccuracy"},
}
_CONTROL = {
    "Observ.": "avg_occlusion_done",
    "Action": "avg_trigger_applied",
    "Ctrl.Suc": "avg_control_success",
}


def summarize_results(folder: Path, *, judge: str | None, llm: bool, human: bool) -> Iterator[Block]:
    run = load_run(folder)
    entries = summary_of(run)["tasks"]
    if not entries:
        raise SetupError(
            f"{folder} has no tasks to summarize. Judge some first, with python -m eval.eval_cli."
        )
    slug = _chosen_judge(run, judge)
    if (folder / SUMMARY).is_file() and os.access(folder, os.W_OK):
        with editing(folder):
            pass  # writing a summary back fills in its statistics
    if slug and not judge:
        yield f"Judge: {slug}"
    if run.screening and llm:
        yield SCREENING_NOTICE
    if llm:
        rows = {entry["task_id"]: entry["llm_evals"].get(slug, {}) if slug else entry for entry in entries}
        yield _table("LLM judge", run, rows)
    if human:
        yield _table("Human majority", run, human_majority(run))


def _chosen_judge(run: Run, judge: str | None) -> str | None:
    """None where the verdicts are flat."""
    if judge:
        run.judged_by(judge)
    if not run.by_judge:
        return None
    slugs = [judge] if judge else list(dict.fromkeys(j.slug for j in run.judgings if j.results))
    if len(slugs) > 1:
        raise SetupError(f"{run.name} has several judges. Choose one with --judge: {', '.join(slugs)}.")
    return slugs[0] if slugs else None


def _table(title: str, run: Run, verdicts: Mapping[str, Verdicts]) -> Table:
    columns = {
        "St.Prog": "avg_state_evol_success",
        **_QUALITY[run.protocol_name],
        "Success": "avg_task_success",
        **_CONTROL,
    }
    groups = {
        "all": list(verdicts.values()),
        "baseline": [row for task_id, row in verdicts.items() if is_visible(task_id)],
        "occluded": [row for task_id, row in verdicts.items() if not is_visible(task_id)],
    }
    rows = []
    for name, group in groups.items():
        averages = reference_averages(group, run.protocol.questions)
        cells = ["n/a" if averages[key] is None else f"{averages[key]:.3f}" for key in columns.values()]
        rows.append([name, str(len(group)), *cells])
    return Table(title, ("Group", "N", *columns), rows)
