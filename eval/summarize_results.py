"""`python -m eval.summarize_results`: the reference's command, with the flags of both its versions."""

import os
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from stevo_plugin.argument_parser import ReferenceParser
from stevo_plugin.benchmark.task import is_visible
from stevo_plugin.cli.main import exit_code_of
from stevo_plugin.criteria.criterion import Verdicts
from stevo_plugin.errors import SetupError
from stevo_plugin.recording.editing import editing
from stevo_plugin.recording.reference_blocks import fields_without_rate
from stevo_plugin.recording.summary import summary_of
from stevo_plugin.reporting.notices import SCREENING_NOTICE, notice_text
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import human_majority
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.reference import reference_averages
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.notices import twin_notices
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.tables import Block, Table, as_lines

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


def main(argv: Sequence[str] | None = None) -> int:
    parser = ReferenceParser(
        prog="python -m eval.summarize_results",
        description="Fill in a run's statistics. For intervals, exports and gates, use `stevo summarize`.",
    )
    parser.add_argument("--run_dir", type=Path, required=True, help="the folder that holds summary.json")
    parser.add_argument("--print_llm", action="store_true", help="print the judge's table")
    parser.add_argument("--print_human", action="store_true", help="print the annotators' majority")
    parser.add_argument("--judge", metavar="SLUG", help="which judge, where the folder holds several")
    args = parser.parse_args(argv)

    def run() -> int:
        blocks = summarize_results(args.run_dir, judge=args.judge, llm=args.print_llm, human=args.print_human)
        for line in as_lines(blocks):
            print(line)
        return 0

    # The reference exits 1 on any failure.
    return min(1, exit_code_of(run))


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
    if llm or human:
        yield from map(notice_text, twin_notices(run))
    if llm:
        rows = {entry["task_id"]: entry["llm_evals"].get(slug, {}) if slug else entry for entry in entries}
        yield _table("LLM judge", run, rows, fields_without_rate(AnswerTable([run]), slug))
        if not AnswerTable([run.judged_by(slug) if slug else run]).finished:
            yield "The run is unfinished, so some columns have no rate. See `stevo summarize`."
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


def _table(title: str, run: Run, verdicts: Mapping[str, Verdicts], withheld: Container[str] = ()) -> Table:
    columns = {
        "St.Prog": "avg_state_evol_success",
        **_QUALITY[run.protocol_name],
        "Success": "avg_task_success",
        **_CONTROL,
    }
    unscored = run.unscored_twins
    verdicts = {task_id: row for task_id, row in verdicts.items() if task_id not in unscored}
    groups = {
        "all": list(verdicts.values()),
        "baseline": [row for task_id, row in verdicts.items() if is_visible(task_id)],
        "occluded": [row for task_id, row in verdicts.items() if not is_visible(task_id)],
    }
    rows = []
    for name, group in groups.items():
        averages = reference_averages(group, run.protocol.questions, withheld)
        cells = ["n/a" if averages[key] is None else f"{averages[key]:.3f}" for key in columns.values()]
        rows.append([name, str(len(group)), *cells])
    return Table(title, ("Group", "N", *columns), rows)


if __name__ == "__main__":
    sys.exit(main())
