"""Whether one judge can replace another, as a sentence and tables."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, assert_never

from stevo_plugin.agreement.findings import (
    AgreementNotShown,
    AnswersOpen,
    BiasNotRuledOut,
    CanReplace,
    HeldToOtherPredictions,
    MovesAScore,
    NoSharedVerdict,
    NothingToSwitch,
    OnlyAnEstimate,
    PassesOtherVideos,
    SwitchConclusion,
    SwitchDoubt,
    SwitchNote,
    VotesInDoubt,
)
from stevo_plugin.reporting.agreement import measure_cells
from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.tables import Block, Table, as_lines, p_text, percent, points_with_interval
from stevo_plugin.text import counted, printable, some
from stevo_plugin.voting.usage import dollars

_Entry = Mapping[str, Any]
_COST_CAVEATS = {
    "imported": "the reference cast verdicts there, and recorded no cost",
    "no_price": "the price is unknown. Give one with --stevo-prices when you judge",
    "several_judges": "this is the folder's total over several judges. Give each a folder to tell them apart",
    "several_commands": "this is the folder's total over several commands, with any verdicts since replaced",
    "all_stored": "stored votes made it free, which says nothing of its price",
    "partly_stored": "stored votes made part of it free, so its price is higher",
    "unfinished": "its judging is unfinished, so the price of a video is not known yet",
    "no_verdicts": "it has no verdict to divide the cost by",
}
_NO_VERDICT = {
    "error": "Error",
    "pending": "Pending",
    "cut_off": "Cut off",
    "stale": "Stale",
    "abstained": "Abstained",
    "not_judged": "Not judged",
}
_NOT_IN_JSON = ("raters", "same_criteria", "conclusion", "findings", "imported", "doubted")


def switch_json(figures: _Entry) -> dict[str, Any]:
    """From one of `judge_comparisons`, for the file of `stevo agreement --json`."""
    plain = {key: value for key, value in figures.items() if key not in _NOT_IN_JSON}
    answer = figures["conclusion"].answer
    return {"answer": answer, "sentence": switch_sentence(figures), **plain, "notes": _notes(figures)}


def switch_lines(figures: _Entry) -> list[str]:
    """From one of `judge_comparisons`. A command is never wrapped, so that it can be pasted."""
    lines, predictions = as_lines([switch_sentence(figures)]), figures["predictions"]
    if predictions["different"]:
        warning = (
            f"Warning: on {predictions['different']} of {counted(predictions['compared'], 'video')} their "
            "state verdicts rest on different predictions, so they answer different questions. To judge B's "
            "state again under A's predictions, run:"
        )
        reminder = (
            "Add any --stevo-pattern, --stevo-reference, --stevo-rubrics or --stevo-cache-dir "
            "that the run had."
        )
        commands = [f"  {printable(command)}" for command in predictions["commands"]]
        lines += ["", *as_lines([warning]), *commands, reminder]
    return [*lines, "", *as_lines(_blocks(figures))]


def switch_sentence(figures: _Entry) -> str:
    return f"{_conclusion(figures['conclusion'], figures)}{_cost_clause(figures)}."


def _conclusion(conclusion: SwitchConclusion, figures: _Entry) -> str:
    first, second = figures["raters"]
    judged = max((row["tasks"] for row in [*figures["bias"], *figures["agreement"]]), default=0)
    videos = f"on the same {counted(judged, 'video')}"
    match conclusion:
        case NothingToSwitch():
            return f"There is nothing to switch: {first} and {second} are one judge"
        case OnlyAnEstimate():
            return f"No: of {first} and {second}, one gives a screening estimate, which is not a score"
        case MovesAScore():
            size = points_with_interval(conclusion.difference, conclusion.ci95)
            return f"No: {videos}, {second} in place of {first} moves {conclusion.title} by {size} points"
        case PassesOtherVideos():
            where = f"{conclusion.question} (kappa {conclusion.kappa:.2f})"
            return f"No: {videos}, {second} and {first} pass different ones for {where}"
        case CanReplace():
            yes, scope = "Yes", "every metric"
            if conclusion.titles is not None:
                yes, scope = "Yes, as far as both judged", ", ".join(conclusion.titles)
            return (
                f"{yes}: {videos}, {second} is within {100 * figures['margin']:g} points of {first} on "
                f"{scope}, and largely passes the same ones"
            )
        case _:
            doubt = _doubt(conclusion, figures["margin"])
            return f"It is too early to say whether {second} can replace {first}: {doubt}"


def _doubt(doubt: SwitchDoubt, margin: float) -> str:
    match doubt:
        case HeldToOtherPredictions():
            return f"they were held to different predictions on {counted(doubt.videos, 'video')}"
        case AnswersOpen():
            return f"errors, unfinished items or abstentions leave {counted(doubt.count, 'answer')} open"
        case NoSharedVerdict():
            return f"no video has a verdict on {doubt.question} from both"
        case VotesInDoubt():
            return "some verdicts rest on doubtful votes"
        case BiasNotRuledOut():
            return (
                f"on {counted(doubt.videos, 'video')} the bias could be as large as {percent(doubt.largest)} "
                f"points in {doubt.title}, where the margin is {100 * margin:g}"
            )
        case AgreementNotShown():
            questions = some(doubt.questions)
            return f"their scores are close, but they are not shown to pass the same videos for {questions}"
        case _:
            assert_never(doubt)


def _cost_clause(figures: _Entry) -> str:
    """Only where each figure is what judging those same criteria costs."""
    first, second = (each["cost"] for each in figures["judges"])
    if first["caveats"] or second["caveats"] or not figures["same_criteria"]:
        return ""
    return f"; it cost {dollars(second['usd_per_video'])} a video against {dollars(first['usd_per_video'])}"


def _notes(figures: _Entry) -> list[str]:
    notes = [_note(finding) for finding in figures["findings"]]
    for found in figures["imported"]:
        notes.append(f"{caution_text(found)} Their predictions cannot be compared or adopted.")
    return notes + [caution_text(found) for found in figures["doubted"]]


def _note(note: SwitchNote) -> str:
    criteria = ", ".join(note.criteria)
    match note.kind:
        case "screening":
            return SCREENING_NOTICE
        case "one_judge":
            return (
                f"One judge with the same settings judged {criteria} in both. Runs that share a vote store "
                "share those votes, and then agree by construction."
            )
        case "not_compared":
            return f"Not compared, since only one judged them or their questions differ: {criteria}."
        case "protocols_differ":
            return "The protocols differ, so a metric that they define differently is left out."
        case "only_a_has_authors_prompts" | "only_b_has_authors_prompts":
            side = "A" if note.kind == "only_a_has_authors_prompts" else "B"
            return f"Only {side} has the authors' prompts, so the bias includes all that the prompts change."
        case "rubrics_differ":
            return f"The rubrics differ for {criteria}, so a difference may not be the judge's."
        case _:
            assert_never(note.kind)


def _blocks(figures: _Entry) -> Iterator[Block]:
    judges = dict(zip("AB", figures["judges"], strict=True))
    for letter, each in judges.items():
        yield f"{letter} is {each['judge']} in {each['run']}."
    if figures["bias"]:
        header = ["Metric", "N", "A", "B", "B - A", "p (Holm)", ""]
        cells = [_bias_cells(row) for row in figures["bias"]]
        yield Table("Bias, in percent and points, with 95% intervals", header, cells, right=True)
    if figures["agreement"]:
        header = ["Question", "N", "Same answer", "Kappa", "AC1", "T/F, F/T"]
        cells = [_agreement_cells(row) for row in figures["agreement"]]
        yield Table("Agreement, without the answers that are true by rule", header, cells, right=True)
    yield from _cost_blocks(judges)
    yield from _left_out_blocks(figures)
    for note in _notes(figures):
        yield f"Note: {note}"


def _bias_cells(row: _Entry) -> list[str]:
    return [
        row["title"],
        str(row["tasks"]),
        *(percent(rate) for rate in row["rates"]),
        points_with_interval(row["difference"], row["ci95"]),
        p_text(row["p_adjusted"]),
        "biased" if row["significant"] else "",
    ]


def _agreement_cells(row: _Entry) -> list[str]:
    disagreements = f"{row['confusion']['false_positive']}, {row['confusion']['false_negative']}"
    return [row["field"], str(row["tasks"]), *measure_cells(row, ("accuracy", "kappa", "ac1")), disagreements]


def _cost_blocks(judges: Mapping[str, _Entry]) -> Iterator[Block]:
    header = ["Judge", "Dollars", "Calls", "Videos", "$ a video", "Calls a video"]
    cells = [[letter, *_cost_cells(each["cost"])] for letter, each in judges.items()]
    yield Table("Cost", header, cells, right=True)
    for key, caveat in _COST_CAVEATS.items():
        if letters := [letter for letter, each in judges.items() if key in each["cost"]["caveats"]]:
            yield f"Cost of {' and '.join(letters)}: {caveat}."


def _cost_cells(cost: _Entry) -> list[str]:
    shown: dict[str, Callable[[Any], str]] = {
        "usd": dollars,
        "calls": "{:,}".format,
        "videos": str,
        "usd_per_video": dollars,
        "calls_per_video": "{:.1f}".format,
    }
    return ["unknown" if cost[key] is None else show(cost[key]) for key, show in shown.items()]


def _left_out_blocks(figures: _Entry) -> Iterator[Block]:
    if any(count for counts in figures["no_verdict"] for count in counts.values()):
        cells = [
            [letter, *(str(counts[key]) for key in _NO_VERDICT)]
            for letter, counts in zip("AB", figures["no_verdict"], strict=True)
        ]
        title = "Answers with no verdict. A metric has no bias until both judges have finished it"
        yield Table(title, ["Judge", *_NO_VERDICT.values()], cells, right=True)
    if count := figures["left_out"]["other_video"]:
        yield f"Left out: {counted(count, 'task')} without the same video in both."
    if count := figures["left_out"]["other_task_content"]:
        yield f"Left out: {counted(count, 'task')} whose prompt or frame differs between the runs."


def other_predictions_note(figures: _Entry) -> str:
    """For a view that has no room for the commands."""
    judges = " and ".join(each["judge"] for each in figures["judges"])
    videos = counted(figures["predictions"]["different"], "video")
    return (
        f"Note: {judges} were held to different predictions on {videos}. Without --raters, this command "
        "shows how to mend that."
    )
