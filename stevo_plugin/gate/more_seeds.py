"""What is left to make, judge and gate, to bring both sides up to a number of seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any, Literal

from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.gate.findings import Side
from stevo_plugin.gate.spec import GateSpec
from stevo_plugin.runs.judged_with import judge_options, unrecorded_options
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.run import Run
from stevo_plugin.text import short_path


@dataclass(frozen=True)
class SeedsOfSide:
    side: Side
    runs: list[str]
    """Those at hand. Like every path here, from the folder in which the gate ran."""
    name: str
    """For --stevo-run-name: the first run's, less the name of its outputs folder if seeds added that."""
    new_seeds: list[int]
    outputs: str
    """A new seed's folder is this, with `_seedN` after it."""
    model: str | None
    """With `run_name`, what `stevo generate` made the videos from. Null if something else made them."""
    run_name: str | None
    checkpoint: str | None
    step: int | None


@dataclass(frozen=True)
class MoreSeeds:
    if_alike: bool
    """The number holds only if the two models are alike task by task."""
    sides: list[SeedsOfSide]
    run_dir: str
    judging_options: dict[str, list[str]]
    """By name, the options that judge a new seed as the candidate was judged. A switch has no value."""
    unknown_options: list[str]
    """The names of those that are needed too, and whose values no summary records."""
    gate_options: list[str]
    """The gate's own, other than its baselines, as `stevo summarize` takes them."""
    subset_outputs: list[str]
    """For a gate on a subset, which only a judging command can select, the candidate's outputs at hand."""
    kind: Literal["more_seeds"] = "more_seeds"


def more_seeds(
    spec: GateSpec,
    runs: Sequence[Run],
    seeds: int,
    *,
    if_alike: bool,
    command_options: Mapping[str, Any],
    on_a_subset: bool,
) -> MoreSeeds:
    """`command_options` are those of the judging command that no summary records, by name."""
    first = runs[0]
    # A baseline's summary may have been moved, so only the candidate's says where videos go.
    output_root = first.outputs.parent if first.outputs else Path("outputs")
    baselines = [path.parent if path.name == SUMMARY else path for path in spec.baseline_files]
    ours, theirs = _folder_stem(first), _folder_stem(spec.baselines[0])
    if theirs == ours:  # as where CI writes every release to one folder
        theirs += "_baseline"
    options = {**_task_options(first), **judge_options(first), **command_options}
    if first.predictions and spec.baselines[0].predictions:
        options["predictions"] = baselines[0]
    return MoreSeeds(
        if_alike=if_alike,
        sides=[
            _side("baseline", spec.baselines, baselines, seeds, output_root / theirs),
            _side("candidate", runs, [run.folder for run in runs], seeds, output_root / ours),
        ],
        run_dir=_from_here(first.folder.parent),
        judging_options={name: _texts(value) for name, value in options.items()},
        unknown_options=[name for name in unrecorded_options(first) if name not in options],
        gate_options=spec.options(),
        subset_outputs=[_from_here(run.outputs) for run in runs if on_a_subset and run.outputs],
    )


def _task_options(run: Run) -> dict[str, Any]:
    """Those that say which items are judged and where the votes go, unless they are the defaults."""
    options: dict[str, Any] = {}
    folders = {task.frame.parent.parent for task in run.expected if task.frame}
    if len(folders) == 1 and (tasks := folders.pop()).resolve() != DEFAULT_TASKS.resolve():
        options["tasks"] = tasks
    if run.protocol_name != "paper":
        options["protocol"] = run.protocol_name
    if run.camera and run.generator is None:  # a manifest would say so
        options["camera"] = "on"
    if not run.active.keys() >= set(run.protocol.criteria):
        options["criteria"] = ",".join(run.active_in_order)
    if run.sample is not None:
        options["sample"] = len(run.sample)
    if run.store:
        options["cache-dir"] = run.store
    return options


def _texts(value: Any) -> list[str]:
    if value is True:
        return []
    values = value if isinstance(value, list | tuple) else [value]
    return [_from_here(each) if isinstance(each, Path) else str(each) for each in values]


def _side(side: Side, runs: Sequence[Run], paths: Sequence[Path], seeds: int, outputs: Path) -> SeedsOfSide:
    first = runs[0]
    made = first.generator or {}
    used = {run.made_with("seed") for run in runs}
    model, folder = made.get("model"), outputs.name
    by_generator = model is not None and folder.startswith(f"{model}_")
    taken = {run.outputs.name for run in runs if run.outputs}
    unused = (seed for seed in count(1) if seed not in used and f"{folder}_seed{seed}" not in taken)
    return SeedsOfSide(
        side=side,
        runs=[_from_here(path) for path in paths],
        name=first.name.removesuffix(f"-{first.outputs.name}") if first.outputs else first.name,
        new_seeds=list(islice(unused, seeds - len(runs))),
        outputs=_from_here(outputs),
        model=model if by_generator else None,
        run_name=folder.removeprefix(f"{model}_") if by_generator else None,
        checkpoint=made.get("checkpoint"),
        step=made.get("step"),
    )


def _folder_stem(run: Run) -> str:
    """The generator names a folder MODEL_RUN, and with --seeds MODEL_RUN_seedN."""
    seed = run.made_with("seed")
    return (run.outputs or run.folder).name.removesuffix(f"_seed{seed}")


def _from_here(path: Path) -> str:
    return short_path(path.resolve(), Path.cwd().resolve())
