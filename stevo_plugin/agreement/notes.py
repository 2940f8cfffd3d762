"""What a reader must know to take the agreement figures rightly."""

from collections.abc import Iterator, Mapping
from typing import Any

from stevo_plugin.agreement.corrected import SMALL_SAMPLE
from stevo_plugin.agreement.raters import RunRaters
from stevo_plugin.text import counted


def on_labels(counts: Mapping[str, int], corrected: Mapping[str, Mapping[str, Any]]) -> list[str]:
    skipped = max((entry["skipped"] for entry in corrected.values()), default=0)
    notes = {
        f"Left out, as of another video than the run records: {counted(counts['outdated'], 'label')}. "
        "Judge the videos as they are now, and label what `stevo review` offers again.": counts["outdated"],
        f"Of unknown origin: {counted(counts['unknown'], 'label')}. They count for agreement, but correct "
        "no score until they are confirmed in the random queue.": counts["unknown"],
        f"Skipped in the random queue: {counted(skipped, 'task')}. The intervals allow for any answer "
        "there, and narrow once they are labelled.": skipped,
        f"A sample of fewer than {SMALL_SAMPLE} tasks is small: trust the interval, not the point.": any(
            entry["small_sample"] for entry in corrected.values()
        ),
    }
    return [note for note, applies in notes.items() if applies]


def on_the_judge(raters: RunRaters) -> Iterator[str]:
    if raters.run.has_rival_judges:
        yield (
            f"{raters.run.name} holds several judges. Where none is named, the judge is {raters.judge.name}. "
            "`stevo agreement --judge` chooses another."
        )


def on_free_agreement(raters: RunRaters, field: str | None = None) -> Iterator[str]:
    """Most tasks request no trigger, so even a judge who guesses would seem to agree on most."""
    for question in raters.run.protocol.metrics["control_success"].question_names:
        judge, people = raters.judge.on(question), raters.people.majority.on(question)
        both = judge.keys() & people.keys()
        free = {task for task in both if people[task] and raters.run.answered_by_rule(task, question)}
        if free and field in (None, question):
            agreed = sum(judge[task] == people[task] for task in both - free)
            rest = f" They agree on {agreed} of the other {len(both - free)}." if both - free else ""
            yield (
                f"In {raters.run.name}, {question} includes {counted(len(free), 'answer')} that judge and "
                f"people both gave by rule, because nothing was requested.{rest}"
            )
