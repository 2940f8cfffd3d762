"""Entering a call's outcomes in a run folder."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.errors import StorageError
from stevo_plugin.runs.layout import final_frame_path, kept_aside, report_path, write_report
from stevo_plugin.runs.reports import report_of
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run
from stevo_plugin.storage import staged, write_once
from stevo_plugin.voting.judgement import Judgement, Matter
from stevo_plugin.voting.media import Media
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.tally import Tally


@dataclass
class Outcome:
    """All that the run folder keeps of one item. It travels from a worker as JSON primitives."""

    result: Result
    video_sha256: str | None = None
    report: dict[str, Any] | None = None
    predictions: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, matter: Matter, judgement: Judgement, started_in: Path) -> "Outcome":
        findings, prediction = judgement.findings, judgement.prediction
        votes = [vote for finding in findings.values() for vote in finding.votes]
        result = Result(
            matter.criterion,
            verdicts={name: finding.verdict for name, finding in findings.items()},
            tallies={name: finding.tally for name, finding in findings.items() if finding.tally},
            error=judgement.error,
            warning=next((vote.warning for vote in votes if vote.warning), None),
            model_versions=sorted({vote.model_version for vote in votes if vote.model_version}),
            prediction=prediction.key if prediction else None,
        )
        report = report_of(matter, judgement, started_in) if findings else None
        predictions = {prediction.key: vars(prediction.vote).copy()} if prediction else {}
        return cls(result, judgement.video_sha256, report, predictions)

    def to_json(self) -> dict[str, Any]:
        tallies = {name: vars(tally) for name, tally in self.result.tallies.items()}
        return {
            **vars(self),
            "result": {
                **vars(self.result),
                "tallies": tallies,
                "criterion": self.result.criterion.name,
                "earlier": None,
            },
        }

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Outcome":
        tallies = {name: Tally(**tally) for name, tally in content["result"]["tallies"].items()}
        return cls(
            **{
                **content,
                "result": Result(
                    **{
                        **content["result"],
                        "tallies": tallies,
                        "criterion": CRITERIA[content["result"]["criterion"]],
                    }
                ),
            }
        )


def record(run: Run, task_id: str, criterion: str, outcome: Outcome, media: Media) -> Result:
    """Returns the result as it now stands in the folder."""
    judging, task = run.active[criterion], run.tasks.get(task_id)
    earlier, result = judging.results.get(task_id), outcome.result
    if result.imported:
        if earlier is None or not earlier.imported:
            return Result(
                result.criterion, error="Its video or its imported verdict changed during the run. Run again."
            )
        judging.results[task_id] = earlier.paid.with_error(result.error) if result.error else earlier.paid
        return judging.results[task_id]
    if task is not None:
        task.listed, task.video_sha256 = True, media.digest(task.video) or task.video_sha256
        if outcome.video_sha256 and outcome.video_sha256 != media.digest(task.video):
            outcome = Outcome(
                Result(result.criterion, error=f"{task.video} changed during the run. Run again.")
            )
            result = outcome.result
    run.predictions.update({key: Vote(**vote) for key, vote in outcome.predictions.items()})
    if result.error and earlier and earlier.paid.verdicts.keys() - result.verdicts.keys():
        # The earlier verdict is for this same video and these settings, and was paid for.
        result = result.after(earlier)
    elif outcome.report is not None:
        path = report_path(run, judging, task_id)
        if earlier and earlier.imported and path.exists():
            write_once(kept_aside(path), path.read_bytes())
        write_report(run, judging, task_id, outcome.report)
    judging.results[task_id] = result
    return result


def place_last_frames(run: Run, media: Media) -> None:
    """`final_frame.png` is a by-product of the video's check. No judge sees it, and it may be absent."""
    for task in run.tasks.values():
        if task.video_sha256 is None or not (source := media.last_frame(task.video_sha256)).exists():
            continue
        target = final_frame_path(run.folder, task.id)
        if target.exists() and target.stat().st_size == source.stat().st_size:
            continue
        with suppress(StorageError), staged(target) as temporary:
            try:
                os.link(source, temporary)
            except OSError:
                shutil.copyfile(source, temporary)
            temporary.replace(target)
