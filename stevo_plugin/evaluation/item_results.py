"""A finished deliberation as its item's result, with the content of the task report."""

from pathlib import Path
from typing import Any

from stevo_plugin.criteria.criterion import Criterion, answer_keys
from stevo_plugin.judges.interface import JudgeError, Sampling
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.failure_modes import modes_of_votes
from stevo_plugin.runs.layout import REPORT_VERSION
from stevo_plugin.runs.reference import shown_video_path
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.summary import item_record, result_from
from stevo_plugin.voting.caller import Halted
from stevo_plugin.voting.deliberation import Deliberation, Pending, Poll
from stevo_plugin.voting.store import Vote


def result_of(deliberation: Deliberation, started_in: Path) -> Result:
    ended = _ended_polls(deliberation)
    votes = [vote for poll in ended for vote in poll.votes]
    result = Result(
        deliberation.item.criterion,
        verdicts={poll.question.name: poll.verdict for poll in ended},
        tallies={poll.question.name: poll.tally for poll in ended if poll.settled},
        warning=next((vote.warning for vote in votes if vote.warning), None),
        model_versions=sorted({vote.model_version for vote in votes if vote.model_version}),
        sampling=_samplings(deliberation) if votes else {},
        modes=[mode for poll in ended for mode in _failure_modes(poll)],
        video_sha256=deliberation.video.sha256,
        report=_report_of(deliberation, started_in) if ended else None,
    )
    _add_failure(result, deliberation)
    prediction = deliberation.prediction
    if prediction and prediction.settled:
        result.prediction = prediction.ballots[0].key
        result.predicted = prediction.votes[0]
    elif prediction:
        result.warning = prediction.doubt
    if deliberation.diagnosis:
        _add_diagnosis(result, deliberation.diagnosis)
    return result


def _ended_polls(deliberation: Deliberation) -> list[Poll]:
    polls = [deliberation.polls.get(name) for name in deliberation.item.criterion.verdict_names]
    ended = [poll for poll in polls if poll and (poll.settled or poll.abstained)]
    if any(isinstance(failure, Pending) for failure in deliberation.failures):
        return [poll for poll in ended if poll.ballots]  # an answer by rule waits with its item
    return ended


def _add_failure(result: Result, deliberation: Deliberation) -> None:
    errors = [failure for failure in deliberation.failures if not isinstance(failure, Pending)]
    if not errors:
        result.pending = bool(deliberation.failures)
        return
    result.error = str(errors[0])
    stopped = any(isinstance(failure, Halted | Pending) for failure in deliberation.failures)
    failed_in_mid_vote = any(poll.failure and poll.cast for poll in deliberation.polls.values())
    result.cut_off = stopped or failed_in_mid_vote
    result.judge_failed = isinstance(errors[0], JudgeError)


def _add_diagnosis(result: Result, diagnosis: Poll) -> None:
    if diagnosis.votes:
        result.diagnosis_error = diagnosis.votes[0].warning
        if result.diagnosis_error is None:
            result.modes += diagnosis.question.modes_in(diagnosis.first_answer)
    elif isinstance(diagnosis.failure, Pending):
        result.diagnosis_error = "It waits for a batch job."
    elif diagnosis.failure:
        result.diagnosis_error = str(diagnosis.failure)


def result_as_json(result: Result) -> dict[str, Any]:
    """In primitives, to travel from a worker."""
    record: dict[str, Any] = {**item_record(result, with_verdicts=True)}
    record["tallies"] = {name: vars(tally) for name, tally in result.tallies.items()}
    record["earlier"] = result_as_json(result.earlier) if result.earlier else None
    predicted = vars(result.predicted) if result.predicted else None
    return record | {"video_sha256": result.video_sha256, "report": result.report, "predicted": predicted}


def result_from_json(criterion: Criterion, content: dict[str, Any]) -> Result:
    result = result_from(criterion, content)
    result.predicted = Vote(**content["predicted"]) if content["predicted"] else None
    return result


def _failure_modes(poll: Poll) -> list[str]:
    failed = poll.verdict is (not poll.question.good)
    return modes_of_votes(poll.question, (vote.answer for vote in poll.votes)) if failed else []


def _report_of(deliberation: Deliberation, started_in: Path) -> dict[str, Any]:
    """The content of the item's task report: the reference's keys in its order, then ours."""
    item = deliberation.item
    case, criterion, ensemble = item.case, item.criterion, item.ensemble
    polls = {
        question.name: deliberation.polls.get(question.name) or Poll(question, failure=Pending())
        for question in criterion.questions
    }
    report = {
        "task_id": case.id,
        "provider": "+".join(judge.provider for judge in ensemble.judges),
        "model": "+".join(judge.model for judge in ensemble.judges),
        "wm_video": shown_video_path(case, started_in),
        **criterion.task_keys(case),
        "ensemble_size": ensemble.size,
        "ensemble_mode": ensemble.mode,
        **_vote_keys(criterion, polls, deliberation),
    }
    for name, poll in polls.items():
        report[poll.question.votes_key or f"votes_{name}"] = poll.tally.yes if poll.settled else 0
        report[poll.question.responses_key] = list(map(_response, poll.votes))
    report |= {
        "report_version": REPORT_VERSION,
        "video_sha256": deliberation.video.sha256,
        "tallies": {name: vars(poll.tally).copy() for name, poll in polls.items() if poll.settled},
    }
    if samplings := _samplings(deliberation):
        report["sampling"] = samplings
    if deliberation.diagnosis and deliberation.diagnosis.votes:
        report["diagnosis"] = _response(deliberation.diagnosis.votes[0])
    if ensemble.judges[0].screening:
        report["notice"] = SCREENING_NOTICE
    return report


def _samplings(deliberation: Deliberation) -> dict[str, Any]:
    item = deliberation.item
    question = item.criterion.questions[0]
    by_judge = {judge.name: deliberation.sampling_for(judge, question) for judge in item.ensemble.judges}
    return {name: _sampling_record(each) for name, each in by_judge.items() if each}


def _sampling_record(sampling: Sampling) -> dict[str, Any]:
    return {"fps": sampling.fps} if sampling.fps else {"times": list(sampling.times)}


def _vote_keys(criterion: Criterion, polls: dict[str, Poll], deliberation: Deliberation) -> dict[str, Any]:
    if criterion.vote_keys is None:
        return {key: value for name, poll in polls.items() for key, value in answer_keys(name, poll).items()}
    if question := criterion.prediction:
        polls = polls | {question.name: deliberation.prediction or Poll(question)}
    return criterion.vote_keys(polls, deliberation.item.case)


def _response(vote: Vote) -> dict[str, Any]:
    return {
        **vote.answer,
        "raw_text": vote.raw_text,
        "judge": vote.judge,
        "model_version": vote.model_version,
    }
