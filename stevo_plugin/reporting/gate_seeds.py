"""The commands that bring an inconclusive gate up to the seeds that it needs."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from stevo_plugin.gate.more_seeds import MoreSeeds, SeedsOfSide
from stevo_plugin.gate.result import GateResult
from stevo_plugin.options import flag_of
from stevo_plugin.reporting.gate_findings import listed
from stevo_plugin.storage import file_name
from stevo_plugin.text import counted

_GENERATOR_FLAGS = {"tasks": "--tasks-root", "sample": "--sample", "pattern": "--pattern"}


def seed_advice(gate: GateResult) -> list[str]:
    """The paragraphs that go before the commands, or stand in their place."""
    more = gate.more_seeds
    if more is None:
        if not any(each.finding and each.finding.kind == "drop_not_ruled_out" for each in gate.comparisons):
            return []
        return ["More seeds would not decide it. Judge more tasks, or accept a wider --stevo-margin."]
    paragraphs = []
    if more.if_alike:
        paragraphs.append(
            "If the two models differ task by task as much as unrelated ones do, no number of seeds will "
            "decide it. More tasks or a wider --stevo-margin are the surer way."
        )
    for side in more.sides:
        if side.new_seeds and side.model is None:
            paragraphs.append(
                f"Make {counted(len(side.new_seeds), 'more set')} of the {side.side}'s videos, each with "
                f"another random seed, in {', '.join(_outputs(side))}."
            )
    paragraphs.append(
        f"Go to {gate.seeds_needed} seeds a side in one step, since gating after each one makes a wrong "
        f"decision likelier. The runs at hand are reused. {' '.join(_reminders(more))}"
    )
    return paragraphs


def _reminders(more: MoreSeeds) -> Iterator[str]:
    yield "Make the baseline's seeds with its own weights."
    if any(side.model and side.new_seeds for side in more.sides):
        yield "Add any --config or --set that you generated with."
    if more.unknown_options:
        yield f"Add {listed([flag_of(name) for name in more.unknown_options])} to each pytest command."
    if more.subset_outputs:
        yield "Add any -k or -m that you selected with."
    if not more.judging_options.keys() & {"tier", "server", "budget"}:
        yield "Add your tier, servers and budget, if you have any."


def seed_commands(more: MoreSeeds) -> list[str]:
    growing = [side for side in more.sides if side.new_seeds]
    commands = [_generate(more, side) for side in growing if side.model is not None]
    commands += [_judge(more, side) for side in growing]
    return [shlex.join(command) for command in (*commands, _gate(more))]


def _outputs(side: SeedsOfSide) -> list[str]:
    return [f"{side.outputs}_seed{seed}" for seed in side.new_seeds]


def _generate(more: MoreSeeds, side: SeedsOfSide) -> Iterator[str]:
    yield from ("stevo", "generate", f"--models={side.model}", f"--run-name={side.run_name}")
    yield from ("--seeds", *map(str, side.new_seeds))
    if (root := PurePath(side.outputs).parent) != PurePath("outputs"):
        yield f"--output-root={root}"
    for name, flag in _GENERATOR_FLAGS.items():
        yield from (f"{flag}={value}" for value in more.judging_options.get(name, ()))
    # The registry may name a later checkpoint by now.
    if side.checkpoint is not None:
        yield f"--set=checkpoint={side.checkpoint}"
    if side.step is not None:
        yield f"--set=step={side.step}"


def _judge(more: MoreSeeds, side: SeedsOfSide) -> Iterator[str]:
    # Given several folders, pytest adds each one's name to the run's.
    run_name = side.name if len(side.new_seeds) > 1 else _run_names(side)[0]
    return _pytest(more, _outputs(side), run_name)


def _pytest(more: MoreSeeds, outputs: Sequence[str], run_name: str) -> Iterator[str]:
    yield "pytest"
    yield from (f"--stevo-outputs={folder}" for folder in outputs)
    yield f"--stevo-run-name={run_name}"
    if more.run_dir != "runs":
        yield f"--stevo-run-dir={more.run_dir}"
    for name, values in more.judging_options.items():
        if values:
            yield from (f"{flag_of(name)}={value}" for value in values)
        else:
            yield flag_of(name)
    yield "--stevo-allow-failures"


def _gate(more: MoreSeeds) -> Iterator[str]:
    baseline, candidate = more.sides
    options = [*(f"--baseline={run}" for run in _all_runs(more, baseline)), *more.gate_options]
    if more.subset_outputs:
        yield from _pytest(more, [*more.subset_outputs, *_outputs(candidate)], candidate.name)
        yield from (flag_of(option.removeprefix("--")) for option in options)
    else:
        yield from ("stevo", "summarize", *_all_runs(more, candidate), *options)


def _run_names(side: SeedsOfSide) -> list[str]:
    return [file_name(f"{side.name}-{PurePath(folder).name}") for folder in _outputs(side)]


def _all_runs(more: MoreSeeds, side: SeedsOfSide) -> list[str]:
    return [*side.runs, *(str(PurePath(more.run_dir, name)) for name in _run_names(side))]
