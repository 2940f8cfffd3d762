"""`stevo summarize`: show a run's scores, export them, or gate on them, with no call."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from stevo_plugin.benchmark.output_map import read_output_map
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import ExitCode, SetupError, StorageError
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.result import GateResult, append_step_summary, markdown_summary
from stevo_plugin.gate.scope import check_gate, refuse_own_baseline
from stevo_plugin.gate.spec import GateSpec, parse_gate
from stevo_plugin.runs.folder import editing, load_run
from stevo_plugin.runs.layout import SUMMARY, summary_file
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.breakdown import SCORE_COLUMNS, Breakdown
from stevo_plugin.scoring.comparability import check_seeds, scored_part
from stevo_plugin.scoring.exports import as_json_lines, columns_of, rows_of
from stevo_plugin.scoring.shards import missing_shards
from stevo_plugin.tables import as_csv, as_json, as_lines
from stevo_plugin.text import counted, some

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
        "--schema", action="store_true", help="print the JSON Schema of summary.json and stop"
    )
    gate = parser.add_argument_group("release gate", "The same options as pytest takes.")

    def option(name: str, purpose: str, **settings: object) -> None:
        gate.add_argument(f"--{name}", f"--stevo-{name}", help=purpose, **settings)  # type: ignore[arg-type]

    repeated = {"action": "append", "default": []}
    option("min", "a floor; METRIC@CATEGORY names one category", metavar="METRIC=RATE", **repeated)
    option(
        "baseline", "fail on a significant drop; repeat it for seeds", metavar="RUN", type=Path, **repeated
    )
    option("gate-metrics", "what the baseline gate tests (every question)", metavar="LIST")
    option("margin", "pass only when the drop is shown to be smaller", metavar="METRIC=RATE", **repeated)
    option("allow-missing", "tasks without a verdict to tolerate", metavar="N", type=int, default=0)
    option("allow-protocol-change", "accept a baseline that was judged otherwise", action="store_true")


def run(args: argparse.Namespace) -> int:
    if args.schema:
        from stevo_plugin.runs.summary_format import summary_schema

        print(as_json(summary_schema(GateResult)), end="")
        return ExitCode.OK
    if not args.runs:
        raise SetupError("Give a run folder: stevo summarize runs/output_map")
    loaded = [load_run(path) for path in args.runs]
    spec = parse_gate(
        minimums=args.min,
        baselines=args.baseline,
        metrics=args.gate_metrics,
        margins=args.margin,
        allow_missing=args.allow_missing,
        allow_protocol_change=args.allow_protocol_change,
        extra_metrics=[name for each in loaded for name in each.extra_criteria],
    )
    runs = [each.judged_by(args.judge) for each in loaded] if args.judge else loaded
    check_seeds(runs)
    gate = _decide(spec, args.runs, runs) if spec else None
    # Before the decision is printed, since a folder that has changed meanwhile voids it.
    for path, whole, gated in zip(args.runs, loaded, runs, strict=True):
        if gate and _belongs_in_summary(path, whole, gated):
            _store(gate, whole)
    print(_formatted(args.format, runs, gate), end="")
    if gate and args.format not in ("table", "markdown"):
        print(*gate.lines(), sep="\n", file=sys.stderr)
    try:
        append_step_summary(markdown_summary(runs, gate))
    except StorageError as error:
        if gate is None:
            raise
        print(f"Note: {error}", file=sys.stderr)
    return gate.exit_code if gate else ExitCode.OK


def _decide(spec: GateSpec, paths: Sequence[Path], runs: Sequence[Run]) -> GateResult:
    refuse_own_baseline(spec, paths)
    for each in runs:
        if missing := missing_shards(each.shards):
            raise SetupError(
                f"{each.folder} lacks shard {some(missing)}, and a gate needs the whole run. Join the shards "
                "with `stevo merge`, then gate the merged folder."
            )
    check_gate(spec, runs, None)
    return evaluate_gate(spec, runs, None, unfinished=" ".join(_replaced_videos(runs)) or None)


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


def _formatted(form: str, runs: Sequence[Run], gate: GateResult | None) -> str:
    if form == "markdown":
        return markdown_summary(runs, gate)
    if form.startswith("rows-"):
        rows = [row for each in runs for row in rows_of(each)]
        return as_csv(columns_of(runs), rows) if form == "rows-csv" else as_json_lines(rows)
    breakdown = Breakdown(runs)
    if form == "json":
        return as_json(breakdown.to_json() | {"gate": gate.to_json() if gate else None})
    if form == "csv":
        return as_csv(SCORE_COLUMNS, breakdown.rows())
    return "\n".join([*as_lines(breakdown.blocks()), *(["", *gate.lines()] if gate else []), ""])


def _belongs_in_summary(path: Path, whole: Run, gated: Run) -> bool:
    """Not beside another judge's scores, nor in a summary that someone keeps under another name."""
    return gated.active == whole.active and summary_file(path) == summary_file(whole.folder / SUMMARY)


def _store(gate: GateResult, gated: Run) -> None:
    """A folder that cannot be written, such as a CI artifact, does not change the decision."""
    changed = False
    try:
        with editing(gated.folder) as latest:
            if not (changed := latest.judgings != gated.judgings):
                latest.gate = gate.to_json()
    except StorageError as error:
        print(f"Note: the decision was not stored in {gated.folder}. {error}", file=sys.stderr)
    if changed:
        raise StorageError(f"{gated.folder} was judged further while it was being gated. Gate it again.")
