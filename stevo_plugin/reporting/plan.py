"""A plan for a gate, in words and as JSON."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from stevo_plugin.gate.noise import OTHER_MODEL, SAME_MODEL
from stevo_plugin.gate.plan import GatePlan, Purchase, WantedDrop
from stevo_plugin.gate.power import MOST_SEEDS
from stevo_plugin.reporting.gate_findings import listed
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.tables import Block, Table, percent
from stevo_plugin.text import counted
from stevo_plugin.voting.usage import dollars

PLAN_VERSION = 1


@dataclass(frozen=True)
class PriceBasis:
    judges: list[str]
    video_seconds: float
    prices_as_of: str
    daily_calls: int | None
    batch: bool


def plan_blocks(plan: GatePlan, basis: PriceBasis) -> Iterator[Block]:
    if plan.needed:
        drops = listed([_drop_text(each) for each in plan.wanted])
        yield f"To catch {drops} {100 * plan.power:g}% of the time takes {_seeds_text(plan.needed)}."
    yield from (_out_of_reach(each, plan) for each in plan.wanted if each.seeds is None)
    if plan.budget is not None:
        yield _budget_text(plan, plan.budget)
    purchases = {each.seeds: each for each in (plan.needed, plan.affordable) if each}
    if purchases:
        if min(purchases) < (plan.seeds_to_pass or math.inf):
            yield _passing_text(plan)
        yield from _tables(plan, list(purchases.values()))
    yield from assumptions(plan, basis)


def plan_json(plan: GatePlan, basis: PriceBasis) -> dict[str, Any]:
    """At the top stands what the drops need or, with none given, what the budget buys."""
    return {
        "schema_version": PLAN_VERSION,
        **_purchase_json(plan.needed if plan.wanted else plan.affordable),
        "power": plan.power,
        "detect": [asdict(each) for each in plan.wanted],
        "seeds_to_pass": plan.seeds_to_pass,
        "budget": plan.budget,
        "within_budget": None if plan.budget is None else _purchase_json(plan.affordable),
        "baseline": plan.baseline.name,
        "tasks": plan.baseline.tasks,
        "scenes": len(plan.baseline.scene_sizes),
        "gate_metrics": plan.gated,
        "noise": "measured" if plan.baseline.noise_is_measured else "assumed",
        "judges": basis.judges,
        "assumptions": list(assumptions(plan, basis)),
    }


def assumptions(plan: GatePlan, basis: PriceBasis) -> Iterator[str]:
    baseline, at_hand = plan.baseline, len(plan.baseline.videos_at_hand)
    gate = "the default gate" if plan.gated is None else f"a gate with --gate-metrics={','.join(plan.gated)}"
    tasks = f"{counted(baseline.tasks, 'task')} in {counted(len(baseline.scene_sizes), 'scene')}"
    reused = f" Its {counted(at_hand, 'seed')} at hand will be reused." if at_hand else ""
    yield f"This is for {gate}, on {tasks}, at the rates of {baseline.name}.{reused}"
    if baseline.noise_is_measured:
        yield (
            f"The noise of a seed is measured from those {at_hand}. How far a new model differs task by "
            "task, which no seed averages out, is assumed from ratings of other video models."
        )
    else:
        yield (
            f"The noise is assumed from ratings of other video models: a task's results correlate at "
            f"{SAME_MODEL} between seeds, and at {OTHER_MODEL} between models. A --baseline with several "
            "seeds measures it."
        )
    yield (
        f"The costs are of judging alone, by {listed(basis.judges)}, on videos of {basis.video_seconds:g} s, "
        f"at prices of {basis.prices_as_of}. {_days_text(basis)}"
    )


def _days_text(basis: PriceBasis) -> str:
    if basis.batch:
        return "The days allow one for each batch job in turn."
    if basis.daily_calls is None:
        return "No daily limit is known for it. Give yours with --daily-calls."
    return f"The days are at {basis.daily_calls:,} calls a day, which --daily-calls or a batch tier changes."


def _drop_text(wanted: WantedDrop) -> str:
    return f"a drop of {100 * wanted.drop:g} points in {metric_name(wanted.target)}"


def _seeds_text(purchase: Purchase) -> str:
    return f"{counted(purchase.seeds, 'seed')} a side"


def _out_of_reach(wanted: WantedDrop, plan: GatePlan) -> str:
    opening = f"No number of seeds will catch {_drop_text(wanted)}"
    if wanted.drop > wanted.rate:
        return (
            f"{opening}: its rate is only {percent(wanted.rate)}%. Choose a smaller drop or another metric."
        )
    if wanted.smallest_drop is None:
        limit = "would miss even a fall to nothing"
    else:
        limit = f"catch only a drop of {percent(wanted.smallest_drop)}"
    text = (
        f"{opening} {100 * plan.power:g}% of the time. Seeds do not make up for tasks: {MOST_SEEDS} a side "
        f"{limit}. Use more tasks, a larger drop, a lower --power or fewer --gate-metrics."
    )
    if wanted.seeds_if_alike is None:
        return text
    return (
        f"{text} This assumes that the two models differ task by task as unrelated ones do. For a close "
        f"checkpoint seeds may do, but no fewer than {wanted.seeds_if_alike} a side."
    )


def _budget_text(plan: GatePlan, budget: float) -> str:
    if plan.affordable is None:
        cost = dollars(plan.one_seed.bill.cost_usd or 0)
        return (
            f"{dollars(budget)} does not cover one seed a side, which costs up to {cost}. Try a --sample, "
            "--tier=batch or a cheaper judge."
        )
    text = f"{dollars(budget)} covers {_seeds_text(plan.affordable)}"
    if plan.needed is None:
        return f"{text}."
    return f"{text}, which is {'enough' if plan.affordable.seeds >= plan.needed.seeds else 'too few'}."


def _passing_text(plan: GatePlan) -> str:
    goal = f"For another model that is as good to pass {100 * plan.power:g}% of the time"
    if plan.seeds_to_pass is None:
        return f"{goal}, no number of seeds is enough: it takes more tasks or wider margins."
    return f"{goal}, it takes {counted(plan.seeds_to_pass, 'seed')} a side."


def _tables(plan: GatePlan, purchases: list[Purchase]) -> Iterator[Table]:
    headings = [_seeds_text(each) for each in purchases]
    cells = [_purchase_cells(each) for each in purchases]
    yield Table(
        "What it takes", ("", *headings), [[name, *(each[name] for each in cells)] for name in cells[0]]
    )
    rates = {str(target): known.rate for target, known in plan.baseline.metrics.items()}
    rows = [
        [
            metric_name(name),
            percent(rates[name]),
            *(_points_or_none(each.smallest_drops[name]) for each in purchases),
        ]
        for name in purchases[0].smallest_drops
    ]
    title = f"The smallest drop that fails the gate {100 * plan.power:g}% of the time, in points"
    yield Table(title, ("metric", "baseline", *headings), rows)


def _purchase_cells(purchase: Purchase) -> dict[str, str]:
    bill = purchase.bill
    cost = "unknown: give --prices"
    if bill.cost_usd is not None and bill.least_cost_usd is not None:
        cost = _span(dollars(bill.least_cost_usd), dollars(bill.cost_usd))
    return {
        "videos to make": f"{purchase.videos:,}",
        "judge calls": _span(f"{bill.fewest_calls:,}", f"{bill.calls:,}"),
        "cost": cost,
        "days": "no limit known" if bill.days is None else f"up to {bill.days}",
        "an equal model passes": f"about {100 * purchase.chance_to_pass:.0f}% of the time",
    }


def _span(least: str, most: str) -> str:
    return least if least == most else f"{least} to {most}"


def _points_or_none(drop: float | None) -> str:
    return "none" if drop is None else percent(drop)


def _purchase_json(purchase: Purchase | None) -> dict[str, Any]:
    if purchase is None:
        return dict.fromkeys(("seeds", "videos", "calls", "cost_usd", "days"))
    return {
        "seeds": purchase.seeds,
        "videos": purchase.videos,
        **asdict(purchase.bill),
        "smallest_drops": purchase.smallest_drops,
        "chance_to_pass": round(purchase.chance_to_pass, 3),
    }
