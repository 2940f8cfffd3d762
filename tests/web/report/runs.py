"""Run folders with simulated verdicts, and the videos and reports that a judged run has."""

from stevo_plugin.digests import file_sha256
from stevo_plugin.runs.layout import write_report
from stevo_plugin.voting.ensemble import Tally
from tests.support.simulated_runs import save


def cast(run, task_id, question, *passes, planned=3):
    """Let these votes, each true for a pass, decide a question by majority."""
    good = run.questions[question].good
    result = run.active[run.criterion_of(question)].results[task_id]
    result.tallies[question] = Tally(sum(vote == good for vote in passes), len(passes), planned)
    result.verdicts[question] = result.tallies[question].verdict("majority")


def show(run, task_id, video):
    run.tasks[task_id].video, run.tasks[task_id].video_sha256 = video, file_sha256(video)


def plain_text(task_id, question, field, index):
    return f"Simulated {field} {index} on {question} of {task_id}."


def save_with_reports(run, root, text=plain_text):
    """`text(task_id, question, field, index)` words the judge's replies."""
    folder = save(run, root)
    for judging in run.judgings:
        for task_id, result in judging.results.items():
            report = {
                "video_sha256": run.tasks[task_id].video_sha256,
                "ensemble_mode": judging.settings["ensemble_mode"],
                "expected_process_concise": text(task_id, "state_evol", "process", 0),
                "notes": text(task_id, judging.criterion, "summary", 0),
                **result.verdicts,
                **{
                    run.questions[q].responses_key: _votes(task_id, run.questions[q], tally, text)
                    for q, tally in result.tallies.items()
                },
            }
            write_report(run, judging, task_id, report)
    return folder


def _votes(task_id, question, tally, text):
    fields = [name for name, schema in question.evidence.items() if schema["type"] == "string"]
    return [
        {
            question.name: index < tally.yes,
            "judge": "simulated:judge",
            **{field: text(task_id, question.name, field, index) for field in fields},
        }
        for index in range(tally.cast)
    ]
