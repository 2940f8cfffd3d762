"""`stevo summarize`: show a run's scores, export them, or gate on them, with no call."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from stevo_plugin.benchmark.output_map import read_output_map
from stevo_plugin.cli.arguments import add_options, as_written, given_options
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import ExitCode, SetupError, StorageError
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.spec import GateSpec, parse_gate
from stevo_plugin.option_values import gate_arguments, read_options
from stevo_plugin.options import GateOptions, options_in
from stevo_plugin.recording.editing import editing
from stevo_plugin.refusals.gate import check_gate, refuse_own_baseline
from stevo_plugin.refusals.seeds import check_seeds
from stevo_plugin.refusals.shards import missing_shards
from stevo_plugin.reporting.diagnosis import diagnosis_blocks, diagnosis_json, diagnosis_rows
from stevo_plugin.reporting.exports import as_json_lines, columns_of, rows_of
from stevo_plugin.reporting.gate import GateReport, gate_report
from stevo_plugin.reporting.gate_markdown import append_step_summary, markdown_summary
from stevo_plugin.reporting.hiding_cost import hiding_blocks, hiding_json, hiding_rows
from stevo_plugin.reporting.memory_curve import memory_blocks, memory_json, memory_rows
from stevo_plugin.reporting.scores import SCORE_COLUMNS, model_cells, score_blocks, score_rows, scores_json
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import SUMMARY, summary_file
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.staleness import mark_stale_together
from stevo_plugin.scoring.diagnosis import Diagnosis
from stevo_plugin.scoring.hiding_cost import HidingCost, cost_of_hiding, is_visible_run, judged_only_in_view
from stevo_plugin.scoring.memory_curve import memory_curve
from stevo_plugin.scoring.parts import scored_part
from stevo_plugin.tables import as_csv, as_json, as_lines, as_markdown
from stevo_plugin.text import counted, some

_GATE_OPTIONS = options_in(GateOptions)
_FORMATS = ("table", "markdown", "json", "csv", "rows-csv", "rows-jsonl")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="*",
        type=Path,
        metavar="RUN",
        help="a run folder or its summary.json; several count as seeds of one model",
    )
    parser.add_argument(
        "--format", choices=_FORMATS, default="table", help="rows-*: one row a task and criterion"
    )
    parser.add_argument("--judge", metavar="SLUG", help="which judge, where the folder holds several")
    parser.add_argument(
        "--visible",
        action="append",
        default=[],
        type=Path,
        metavar="RUN",
        help="a run of the scenes' visible twins, to show the cost of hiding; repeat it for seeds",
    )
    parser.add_argument(
        "--schema", action="store_true", help="print the JSON Schema of summary.json and stop"
    )
    add_options(parser.add_argument_group("release gate", "The same options as pytest takes."), _GATE_OPTIONS)


def run(args: argparse.Namespace) -> int:
    if args.schema:
        from stevo_plugin.runs.summary_format import summary_schema

        print(as_json(summary_schema(GateReport)), end="")
        return ExitCode.OK
    if not args.runs:
        raise SetupError("Give a run folder: stevo summarize runs/NAME")
    paths, loaded, visible = _hidden_and_visible(args.runs, args.visible)
    own_metrics = [name for each in loaded for name in each.extra_criteria]
    spec = parse_gate(**gate_arguments(read_options(given_options(args, _GATE_OPTIONS)), own_metrics))
    runs = [each.judged_by(args.judge) for each in loaded] if args.judge else loaded
    check_seeds(runs)
    check_seeds(visible)
    cost = cost_of_hiding(runs, visible)
    gate = _decide(spec, paths, runs) if spec else None
    # Before the decision is printed, since a folder that has changed meanwhile voids it.
    for path, whole, gated in zip(paths, loaded, runs, strict=True):
        if gate and _belongs_in_summary(path, whole, gated):
            _store(gate, whole)
    diagnosis = Diagnosis([scored_part(each) for each in runs], spec.baselines if spec else ())
    text = _formatted(args.format, runs, gate, diagnosis, cost)
    for_people = args.format in ("table", "markdown")
    print(as_written(text) if for_people else text, end="")
    if gate and not for_people:
        print(*map(as_written, gate.lines()), sep="\n", file=sys.stderr)
    try:
        append_step_summary(_formatted("markdown", runs, gate, diagnosis, cost))
    except StorageError as error:
        if gate is None:
            raise
        print(f"Note: {error}", file=sys.stderr)
    return gate.exit_code if gate else ExitCode.OK


def _hidden_and_visible(
    given: Sequence[Path], visible: Sequence[Path]
) -> tuple[list[Path], list[Run], list[Run]]:
    """A run of visible tasks that is given beside hidden ones is paired with them. It is no seed."""
    runs, seen = [load_run(path) for path in given], [load_run(path) for path in visible]
    hidden = [(path, each) for path, each in zip(given, runs, strict=True) if not is_visible_run(each)]
    if not hidden:
        return list(given), runs, seen
    unclear = [each for _, each in hidden if judged_only_in_view(each)]
    if 0 < len(unclear) < len(hidden):
        raise SetupError(
            f"{unclear[0].name} has verdicts on visible tasks alone, so it is no seed of the hidden runs. To "
            "pair it with them, give it with --visible. If it is a seed, judge its hidden tasks first."
        )
    seen += [each for each in runs if is_visible_run(each)]
    return [path for path, _ in hidden], [each for _, each in hidden], seen


def _decide(spec: GateSpec, paths: Sequence[Path], runs: Sequence[Run]) -> GateReport:
    refuse_own_baseline(spec, paths)
    for each in runs:
        if missing := missing_shards(each.shards):
            raise SetupError(
                f"{each.folder} lacks shard {some(missing)}, and a gate needs the whole run. Join the shards "
                "with `stevo merge`, then gate the merged folder."
            )
    mark_stale_together([*runs, *spec.baselines])
    check_gate(spec, runs, None)
    unfinished = " ".join(_replaced_videos(runs)) or None
    return gate_report(evaluate_gate(spec, runs, None, unfinished=unfinished))


def _replaced_videos(runs: Sequence[Run]) -> Iterator[str]:
    """Judging rechecks every video. Here they may be absent, so only those at hand can be checked."""
    for each in runs:
        mapped = _mapped_videos(each)
        replaced = [
            task.id
            for task in scored_part(each).expected
            if (video := mapped.get(task.id) or task.video)
            and task.video_sha256
            and sha256_on_disk(video) not in (None, task.video_sha256)
        ]
        if replaced:
            yield (
                f"{counted(len(replaced), 'video')} of {each.name} changed after judging: {some(replaced)}. "
                "Judge again, which pays only for those, or put the judged videos back."
            )


def _mapped_videos(run: Run) -> dict[str, Path | None]:
    """The map may point to other files by now, with the judged ones still beside them."""
    if run.outputs is None or not run.outputs.is_dir():
        return {}
    try:
        entries = read_output_map(run.outputs, run.tasks).entries
    except (SetupError, OSError):
        return {}
    return {task_id: entry.video for task_id, entry in entries.items()}


def _formatted(
    form: str, runs: Sequence[Run], gate: GateReport | None, diagnosis: Diagnosis, cost: HidingCost | None
) -> str:
    if form == "rows-csv":
        return as_csv(columns_of(runs), [row for each in runs for row in rows_of(each)])
    if form == "rows-jsonl":
        return as_json_lines([row for each in runs for row in rows_of(each)])
    memory = memory_curve(runs)
    if form == "json":
        more = {
            "cost_of_hiding": hiding_json(cost) if cost else None,
            "memory_curve": memory_json(memory) if memory else None,
            "gate": gate.to_json() if gate else None,
        }
        return as_json(scores_json(runs) | diagnosis_json(diagnosis) | more)
    if form == "csv":
        rows = [*score_rows(runs), *diagnosis_rows(diagnosis), *(hiding_rows(cost) if cost else ())]
        rows += memory_rows(memory) if memory else ()
        about = model_cells(runs)
        return as_csv(SCORE_COLUMNS, [about | row for row in rows])
    reasons = [*diagnosis_blocks(diagnosis), *(hiding_blocks(cost) if cost else ())]
    reasons += memory_blocks(memory) if memory else ()
    if form == "markdown":
        summary = markdown_summary(runs, gate)
        return f"{summary}\n{as_markdown(reasons)}" if reasons else summary
    lines = as_lines([*score_blocks(runs), *reasons])
    if gate:
        lines += ["", *gate.lines()]
    return "\n".join([*lines, ""])


def _belongs_in_summary(path: Path, whole: Run, gated: Run) -> bool:
    """Not beside another judge's scores, nor in a summary that someone keeps under another name."""
    return gated.active == whole.active and summary_file(path) == summary_file(whole.folder / SUMMARY)


def _store(gate: GateReport, gated: Run) -> None:
    """A folder that cannot be written, such as a CI artifact, does not change the decision."""
    changed = False
    try:
        with editing(gated.folder) as latest:
            changed = latest.judgings != gated.judgings
            if not changed:
                latest.gate = gate.to_json()
    except StorageError as error:
        print(f"Note: the decision was not stored in {gated.folder}. {error}", file=sys.stderr)
    if changed:
        raise StorageError(f"{gated.folder} was judged further while it was being gated. Gate it again.")
