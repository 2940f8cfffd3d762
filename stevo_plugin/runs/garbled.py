"""An earlier release's verdicts on garbled replies or doubtful predictions, which must not count."""

from stevo_plugin.criteria.replies import is_nonsense
from stevo_plugin.runs.layout import read_report_file, report_path, reported_responses
from stevo_plugin.runs.run import Judging, Run

_WARNING = "The judge gave a garbled reply. Judge this run again to ask it again."


def doubt_garbled_verdicts(run: Run) -> None:
    """By the predictions in the summary, and the replies in the task reports that are there."""
    for judging in run.judgings:
        for task_id, result in judging.results.items():
            can_be_doubted = result.has_votes and not (result.warning or result.imported or judging.screening)
            if not can_be_doubted:
                continue
            predicted = run.predictions.get(result.prediction or "")
            if predicted and predicted.warning:
                result.warning = predicted.warning
            elif _rests_on_nonsense(run, judging, task_id):
                result.warning = _WARNING


def _rests_on_nonsense(run: Run, judging: Judging, task_id: str) -> bool:
    result = judging.results[task_id]
    criterion, predicted = result.criterion, run.predictions.get(result.prediction or "")
    if criterion.prediction and predicted and is_nonsense(predicted.answer, criterion.prediction):
        return True
    report = read_report_file(report_path(run, judging, task_id)) or {}
    return any(
        is_nonsense(reply, question)
        for question in criterion.questions
        for reply in reported_responses(question, report) or [report]
    )
