"""What is left to make, judge and gate, to bring both sides up to a number of seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Literal

from stevo_plugin.gate.findings import Side
from stevo_plugin.gate.spec import GateSpec
from stevo_plugin.runs.run import Run
from stevo_plugin.text import short_path


@dataclass(frozen=True)
class SeedsOfSide:
    side: Side
    runs: list[str]
    """Those at hand. Like every path here, from the folder in which the gate ran."""
    name: str
    """Of the first run."""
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
    sample: int | None
    gate_options: list[str]
    """The gate's own, other than its baselines, as `stevo summarize` takes them."""
    kind: Literal["more_seeds"] = "more_seeds"


def more_seeds(spec: GateSpec, runs: Sequence[Run], seeds: int, *, if_alike: bool) -> MoreSeeds:
    first = runs[0]
    # A baseline's summary may have been moved, so only the candidate's says where videos go.
    output_root = first.outputs.parent if first.outputs else Path("outputs")
    baselines = [path.parent if path.name == "summary.json" else path for path in spec.baseline_files]
    ours, theirs = _folder_stem(first), _folder_stem(spec.baselines[0])
    if theirs == ours:  # as where CI writes every release to one folder
        theirs += "_baseline"
    return MoreSeeds(
        if_alike=if_alike,
        sides=[
            _side("baseline", spec.baselines, baselines, seeds, output_root / theirs),
            _side("candidate", runs, [run.folder for run in runs], seeds, output_root / ours),
        ],
        run_dir=_from_here(first.folder.parent),
        sample=None if first.sample is None else len(first.sample),
        gate_options=spec.options(),
    )


def _side(side: Side, runs: Sequence[Run], paths: Sequence[Path], seeds: int, outputs: Path) -> SeedsOfSide:
    first = runs[0]
    made = first.generator or {}
    used = {(run.generator or {}).get("seed") for run in runs}
    model, folder = made.get("model"), outputs.name
    by_generator = model is not None and folder.startswith(f"{model}_")
    taken = {run.outputs.name for run in runs if run.outputs}
    unused = (seed for seed in count(1) if seed not in used and f"{folder}_seed{seed}" not in taken)
    return SeedsOfSide(
        side=side,
        runs=[_from_here(path) for path in paths],
        name=first.name,
        new_seeds=list(islice(unused, seeds - len(runs))),
        outputs=_from_here(outputs),
        model=model if by_generator else None,
        run_name=folder.removeprefix(f"{model}_") if by_generator else None,
        checkpoint=made.get("checkpoint"),
        step=made.get("step"),
    )


def _folder_stem(run: Run) -> str:
    """The generator names a folder MODEL_RUN, and with --seeds MODEL_RUN_seedN."""
    seed = (run.generator or {}).get("seed")
    return (run.outputs or run.folder).name.removesuffix(f"_seed{seed}")


def _from_here(path: Path) -> str:
    return short_path(path.resolve(), Path.cwd().resolve())
