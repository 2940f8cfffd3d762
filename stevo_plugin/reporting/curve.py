"""A curve in the terminal, and as trend.csv."""

from collections.abc import Iterator

from stevo_plugin.reporting.curve_best import against_best, best_sentences, next_round_text
from stevo_plugin.reporting.curve_findings import curve_finding_text, curve_problem_text
from stevo_plugin.reporting.curve_gaps import curve_gap_text
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.scoring.best import Contest, NextRound
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.scoring.curve_points import Point
from stevo_plugin.tables import (
    Block,
    Table,
    as_csv,
    p_text,
    percent,
    percent_with_interval,
    points_with_interval,
)
from stevo_plugin.text import counted

_CSV_VERSION = 1
_COLUMNS = (
    *("step", "metric", "rate", "ci95_low", "ci95_high", "passed", "judged", "tasks", "seeds"),
    *("status", "reason", "trend", "trend_p", "screening", "run", "schema_version"),
    *("best_step", "against_best", "difference", "difference_low", "difference_high", "difference_p"),
    *("curve_complete", "next_tasks", "next_seeds", "next_videos", "next_visible_gap"),
)


def point_line(curve: Curve, point: Point) -> str:
    if point.gap:
        return f"stevo: step {point.step}: {point.gap.status}. {curve_gap_text(point.gap)}"
    metric = curve.metrics[0].name
    return f"stevo: step {point.step}: {metric_name(metric)} {_rate(point, metric)}"


def curve_blocks(curve: Curve) -> Iterator[Block]:
    counts = f"{curve.name}: {len(curve.judged)} of {counted(len(curve.points), 'checkpoint')} judged"
    yield _metrics_table(curve, counts) if curve.judged else f"{counts}."
    if curve.contest and not curve.contest.level:
        yield _leaders_table(curve, curve.contest)
    yield from best_sentences(curve)
    if advice := next_round_text(curve):
        yield advice
    if curve.screening:
        yield SCREENING_NOTICE
    yield from (f"Notice: {curve_finding_text(finding)}" for finding in curve.findings)
    yield from (f"Gap at step {step} ({gap.status}): {curve_gap_text(gap)}" for step, gap in curve.gaps)
    yield from (f"Not on the curve: {curve_problem_text(problem)}" for problem in curve.problems)


def tasks_text(curve: Curve) -> str:
    """How many tasks a point is on."""
    sizes = sorted({point.evidence.tasks for point in curve.judged})
    return str(sizes[0]) if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}"


def _metrics_table(curve: Curve, counts: str) -> Table:
    ends = list(dict.fromkeys([curve.judged[0], curve.judged[-1]]))
    header = ["metric", *(f"step {point.step}" for point in ends)]
    if curve.trends:
        header += ["trend", "p", "highest at"]
    rows = []
    for metric in curve.metrics:
        row = [metric_name(metric.name), *(_rate(point, metric.name) for point in ends)]
        if trend := curve.trends.get(metric.name):
            row += [trend.direction, p_text(trend.p_value), _peak_text(curve, metric.name)]
        rows.append(row)
    noun = "task" if len(curve.tasks) == 1 else "tasks"
    return Table(
        f"{counts}, on {tasks_text(curve)} {noun}. Rates in percent, with 95% intervals.", header, rows
    )


def _peak_text(curve: Curve, metric: str) -> str:
    if (peak := curve.peak(metric)) is None:
        return "-"
    return f"{peak}, then lower" if curve.ends_below_peak(metric) else str(peak)


def _leaders_table(curve: Curve, contest: Contest[int]) -> Table:
    metric = curve.metrics[0].name
    control = [curve.control.name] if curve.control else []
    rows = []
    for point in curve.leaders:
        step, rival = point.step, contest.rivals.get(point.step)
        test = (
            [points_with_interval(rival.difference, rival.ci95), p_text(rival.p_adjusted)]
            if rival
            else ["", ""]
        )
        controls = [percent(point.final(name).rate) for name in control]
        rows.append([str(step), _rate(point, metric), *controls, *test, against_best(contest, step)])
    header = ["step", *map(metric_name, [metric, *control]), "against the best", "p", ""]
    return Table(f"The leaders in {metric_name(metric)}, and the last checkpoint", header, rows)


def _rate(point: Point, metric: str) -> str:
    figure = point.final(metric)
    return percent_with_interval(figure.rate, figure.ci95)


def curve_csv(curve: Curve) -> str:
    return as_csv(
        _COLUMNS, (_row(curve, point, metric.name) for point in curve.points for metric in curve.metrics)
    )


def _row(curve: Curve, point: Point, metric: str) -> dict[str, object]:
    row: dict[str, object] = {
        "step": point.step,
        "metric": metric,
        "seeds": len(point.folders),
        "status": point.status,
        "screening": curve.screening,
        "run": " ".join(folder.name for folder in point.folders),
        "schema_version": _CSV_VERSION,
        "best_step": curve.peak(metric),
        "curve_complete": curve.complete,
    }
    if trend := curve.trends.get(metric):
        row |= {"trend": trend.direction, "trend_p": _short(trend.p_value)}
    if point.gap:
        return row | {"reason": curve_gap_text(point.gap)}
    figure = point.final(metric)
    row |= {"rate": figure.rate, "ci95_low": figure.ci95[0], "ci95_high": figure.ci95[1]}
    row |= {"passed": figure.passed, "judged": figure.judged, "tasks": point.evidence.tasks}
    if abstained := point.abstentions(metric):
        row["reason"] = f"The judge abstained on {counted(abstained, 'video')}."
    if contest := curve.contests.get(metric):
        row |= _against_best_cells(contest, point.step)
    plan = curve.next_round
    if plan and metric == curve.metrics[0].name and point.step in plan.finalists:
        row |= _next_round_cells(plan, point)
    return row


def _against_best_cells(contest: Contest[int], step: int) -> dict[str, object]:
    cells: dict[str, object] = {"against_best": against_best(contest, step)}
    if rival := contest.rivals.get(step):
        low, high = rival.ci95
        cells |= {"difference": round(rival.difference, 6), "difference_p": _short(rival.p_adjusted)}
        cells |= {"difference_low": round(low, 6), "difference_high": round(high, 6)}
    return cells


def _next_round_cells(plan: NextRound[int], point: Point) -> dict[str, object]:
    return {
        "next_tasks": plan.target.tasks,
        "next_seeds": plan.target.seeds,
        "next_videos": max(0, plan.target.videos - point.evidence.videos),
        "next_visible_gap": round(plan.visible_gap, 3),
    }


def _short(p_value: float) -> float:
    return float(f"{p_value:.4g}")
