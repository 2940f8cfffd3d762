"""A curve's notices, and why a folder has no place on it, in words."""

from collections.abc import Collection
from typing import assert_never

from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.notices import notice_text
from stevo_plugin.scoring import curve_findings as found
from stevo_plugin.scoring.curve_findings import CurveFinding, CurveProblem, PointFinding
from stevo_plugin.text import counted, one_line, some

_GIVE_A_STEP = "Name it like step500 alone, generate it with `step` set, or leave it out of OUTPUTS."
_LONGEST_VALUE = 60


def steps_text(steps: Collection[int], most: int = 5) -> str:
    """Such as "step 100" or "steps 100, 200"."""
    word = "step" if len(steps) == 1 else "steps"
    return f"{word} {some([str(step) for step in steps], most)}"


def curve_problem_text(problem: CurveProblem) -> str:
    match problem:
        case found.NoCheckpointFound():
            advice = [_passed_over_text(each) for each in problem.passed_over[:3]] or [
                "Give folders of videos, or the folder above them. To wait for them, add --watch."
            ]
            return " ".join([f"There is no checkpoint folder at {problem.pattern}.", *advice])
        case found.StepUnclear(readings=()):
            return f"Neither the path nor a manifest of {problem.place} gives its step. {_GIVE_A_STEP}"
        case found.StepUnclear():
            readings = " or ".join(problem.readings)
            return f"The path {problem.place} gives no clear step ({readings}). {_GIVE_A_STEP}"
        case found.ManifestUnreadable():
            return problem.error
        case found.EpochsBesideSteps():
            return f"Only one of {' and '.join(problem.places)} counts in epochs. Name them alike."
        case found.StepTakenTwice():
            return (
                f"{' and '.join(problem.places)} are both step {problem.step}, and no manifests say that "
                "they are two seeds of one checkpoint. Leave one out of OUTPUTS, or give it another --name."
            )
        case found.MadeDifferently():
            return (
                f"{_made_differently_text(problem)} Track each under its own --name. If they are one "
                "training run, add --allow-protocol-change."
            )
        case _:
            assert_never(problem)


def curve_finding_text(finding: CurveFinding) -> str:
    match finding:
        case found.AtSteps():
            return f"{steps_text(finding.steps).capitalize()}: {_point_finding_text(finding.finding)}"
        case found.PromptsAlongCurve():
            return _prompts_text(finding)
        case found.CheckpointsShareVideos():
            shared = [f"{run} has {count} of {other}'s" for run, count, other in finding.shared]
            return (
                f"Checkpoints share videos, the same byte for byte: {some(shared)}. "
                "Check that each one's weights were loaded."
            )
        case found.AbstentionsLeftOut():
            counts = [f"{count} at step {step}" for step, count in finding.by_step.items()]
            name = metric_name(finding.metric)
            return f"{name} leaves out the videos on which the judge abstained: {some(counts)}."
        case found.SamplesDiffer():
            sizes = [
                f"{counted(n, 'task')} at {steps_text(steps)}" for n, steps in finding.steps_by_size.items()
            ]
            return (
                f"The samples differ: {'; '.join(sizes)}. Each rate is over its own sample, so go by the "
                "differences from the best, which use the tasks that both have."
            )
        case found.SeedCountsDiffer():
            return f"The steps differ in seeds. The test for trend uses {finding.fewest} of each."
        case found.TooFewScenesForTrend():
            return f"No trend can be shown on {counted(finding.scenes, 'scene')}. Use more tasks."
        case found.VideosPassedOver():
            return _passed_over_text(finding)
        case found.MadeDifferently():
            return f"{_made_differently_text(finding)} That alone can move a score."
        case _:
            assert_never(finding)


def _point_finding_text(finding: PointFinding) -> str:
    match finding:
        case found.VideosDifferFromManifest():
            return (
                "The manifest lists other videos than those judged, which may be cut short or edited: "
                f"{some(finding.task_ids, 3)}."
            )
        case found.JudgedVideosDeleted():
            return (
                f"{finding.place} no longer has the video of {some(finding.task_ids, 3)}. The verdicts stand."
            )
        case found.DiagnosesPending():
            return "Diagnoses wait for a batch job. The same command collects them."
        case found.RunNotice():
            return notice_text(finding.notice)
        case found.RunCaution():
            return caution_text(finding.caution)
        case _:
            assert_never(finding)


def _passed_over_text(finding: found.VideosPassedOver) -> str:
    return (
        f"Passed over {counted(len(finding.files), 'video')} in {finding.place} ({some(finding.files, 3)}), "
        "since none is named after a task. Give each checkpoint a folder, as in step500/TASK_ID.mp4."
    )


def _made_differently_text(finding: found.MadeDifferently) -> str:
    values = [
        f"{key} ({one_line(first, _LONGEST_VALUE)} against {one_line(second, _LONGEST_VALUE)})"
        for key, first, second in finding.values
    ]
    return f"The manifests of {' and '.join(finding.places)} differ in {some(values)}."


def _prompts_text(finding: found.PromptsAlongCurve) -> str:
    steps_by_kind = {
        "the tasks' own": finding.benchmark,
        "not the tasks' own": finding.rewritten,
        "not recorded": finding.unrecorded,
    }
    kinds = [f"{kind} at {steps_text(steps)}" for kind, steps in steps_by_kind.items() if steps]
    if len(kinds) == 1:
        return "The videos were made from prompts that are not the tasks' own."
    return f"The prompts differ along the curve: {'; '.join(kinds)}. Other prompts alone can move a score."
