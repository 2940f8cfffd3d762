"""The gate's options, parsed and checked."""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from stevo_plugin.benchmark.categories import category_name
from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import summary_file
from stevo_plugin.runs.run import CATEGORY_ORDER, Run, TaskEntry

REQUIRED_DEFAULTS = ("task_success", "state_progress")
"""The default metrics that need every verdict, under equal settings. The others may be left out."""
# The reference's names for the same things, which spelling alone would not lead to.
_SYNONYMS = {
    "state_evol": "state_progress",
    "artifact": "physical_plausibility",
    "physics": "physical_plausibility",
    "physical_inaccuracy": "physical_plausibility",
    "occlusion_done": "observation_control",
    "trigger_applied": "action_control",
}


@dataclass(frozen=True)
class Target:
    """A metric, overall or in one category."""

    metric: str
    category: str | None = None

    def covers(self, task: TaskEntry) -> bool:
        return self.category in (None, task.category)

    def __str__(self) -> str:
        return f"{self.metric}@{self.category}" if self.category else self.metric


@dataclass(frozen=True)
class GateSpec:
    floors: Mapping[Target, float]
    baselines: tuple[Run, ...]
    baseline_files: tuple[Path, ...]
    metrics: tuple[Target, ...] | None
    """None for the default ones, as far as both sides can give them."""
    margins: Mapping[Target, float]
    allow_missing: int
    allow_protocol_change: bool

    def options(self) -> list[str]:
        """All but the baselines, as `stevo summarize` takes them."""
        options = [f"--min={target}={rate}" for target, rate in self.floors.items()]
        options += [f"--margin={target}={rate}" for target, rate in self.margins.items()]
        if self.metrics is not None:
            options.append(f"--gate-metrics={','.join(map(str, self.metrics))}")
        if self.allow_missing:
            options.append(f"--allow-missing={self.allow_missing}")
        if self.allow_protocol_change:
            options.append("--allow-protocol-change")
        return options


def parse_gate(
    *,
    minimums: Sequence[str],
    baselines: Sequence[Path],
    metrics: str | None,
    margins: Sequence[str],
    allow_missing: int,
    allow_protocol_change: bool,
    extra_metrics: Collection[str] = (),
) -> GateSpec | None:
    """None when no gate is asked for. `extra_metrics` names the user's own criteria."""
    known = (*METRICS, *extra_metrics)
    floors = parse_rates("--stevo-min", minimums, known)
    limits = parse_rates("--stevo-margin", margins, known)
    targets = None if metrics is None else parse_targets(metrics, known)
    for target, margin in limits.items():
        if margin in (0, 1):
            raise SetupError(f"The margin of {target} must lie between 0 and 1: 0.05 allows five points.")
    if allow_missing < 0:
        raise SetupError(f"--stevo-allow-missing counts tasks, so it cannot be {allow_missing}.")
    needs_baseline = {
        "--stevo-margin": limits,
        "--stevo-gate-metrics": targets,
        "--stevo-allow-protocol-change": allow_protocol_change,
    }
    for option, given in needs_baseline.items():
        if given and not baselines:
            raise SetupError(f"{option} has no effect without a baseline. Add --stevo-baseline=RUN.")
    if not floors and not baselines:
        if allow_missing:
            raise SetupError("--stevo-allow-missing needs a gate. Add --stevo-min or --stevo-baseline.")
        return None
    runs, files = tuple(map(load_run, baselines)), tuple(map(summary_file, baselines))
    return GateSpec(floors, runs, files, targets, limits, allow_missing, allow_protocol_change)


def parse_target(option: str, text: str, metrics: Collection[str]) -> Target:
    metric, at, category = (part.strip() for part in text.partition("@"))
    _require_known(option, "metric", metric, metrics)
    if at and not category_name(category):
        raise SetupError(
            f"{option}: unknown category {category!r}. Name one after the @, or leave the @ out."
        )
    return Target(metric, category_name(category) or None)


def require_category(target: Target, tasks: Iterable[TaskEntry]) -> None:
    """Users name their own categories, so a misspelt one shows only once the tasks are known."""
    if target.category:
        known = dict.fromkeys([*CATEGORY_ORDER, *(task.category for task in tasks)])
        _require_known(str(target), "category", target.category, known)


def parse_targets(text: str, known: Collection[str]) -> tuple[Target, ...]:
    names = [name for name in text.split(",") if name.strip()] or [""]
    return tuple(dict.fromkeys(parse_target("--stevo-gate-metrics", name, known) for name in names))


def parse_rates(option: str, texts: Sequence[str], known: Collection[str]) -> dict[Target, float]:
    rates: dict[Target, float] = {}
    for text in texts:
        name, equals, number = text.partition("=")
        if not equals:
            raise SetupError(f"{option} takes METRIC=RATE, such as state_progress=0.10, and got {text!r}.")
        target, rate = parse_target(option, name, known), parse_rate(f"{option}={text}", number.strip())
        if rates.setdefault(target, rate) != rate:
            raise SetupError(f"{option} gives {target} both {rates[target]:g} and {rate:g}. Keep one.")
    return rates


def parse_rate(given: str, text: str) -> float:
    try:
        rate = float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    except ArithmeticError:
        rate = math.nan
    if not 0 <= rate <= 1:
        meant = f"For {rate:g}%, write {rate / 100:g}." if 1 < rate <= 100 else "For 20%, write 0.20."
        raise SetupError(f"{given}: a rate is a number from 0 to 1. {meant}")
    return rate


def _require_known(option: str, kind: str, name: str, known: Collection[str]) -> None:
    if name in known:
        return
    word = name.lower()
    if _SYNONYMS.get(word) in known:
        close = [_SYNONYMS[word]]
    else:
        close = difflib.get_close_matches(word, known, 1) or [each for each in known if word and word in each]
    hint = f" Did you mean {close[0]}?" if close else ""
    raise SetupError(f"{option}: unknown {kind} {name!r}.{hint} Choose from: {', '.join(known)}.")
