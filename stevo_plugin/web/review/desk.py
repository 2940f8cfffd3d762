"""One person's view of the queues, and the rules for changing their labels."""

import re
import threading
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from stevo_plugin.agreement.raters import ACTIVE_JUDGE, MAJORITY
from stevo_plugin.benchmark.task import Task
from stevo_plugin.digests import json_sha256, sha256_on_disk
from stevo_plugin.runs.labels import RANDOM, SPLIT, Label, save_label, task_labels
from stevo_plugin.web.review.briefing import Briefing, briefing_of
from stevo_plugin.web.review.catalog import Catalog, Item

_NAME = re.compile(r"\w([\w .@'-]{0,38}[\w.])?")


class Refusal(Exception):
    """Its message goes to the browser, so it names nothing."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Desk:
    def __init__(self, catalog: Catalog, tasks: Mapping[str, Task]) -> None:
        self.catalog = catalog
        self._tasks = tasks
        self._saving = threading.Lock()
        known = {name for item in catalog.items() for name in task_labels(item.run, item.task)}
        self._spellings = {name.casefold(): name for name in sorted(known)} | {name: name for name in known}

    def annotator(self, typed: str) -> str:
        """Ana and ana are one person, as they would be one file on some systems."""
        name = unicodedata.normalize("NFC", " ".join(typed.split()))
        if not _NAME.fullmatch(name) or name.casefold() in (ACTIVE_JUDGE, MAJORITY):
            raise Refusal(
                400,
                "Use a name of up to 40 letters, digits, spaces and . _ - @ ' that starts with a letter or "
                f"digit. The names {ACTIVE_JUDGE} and {MAJORITY} are taken.",
            )
        return self._spellings.get(name) or self._spellings.setdefault(name.casefold(), name)

    def item(self, item_id: str, version: str | None = None) -> tuple[Item, str]:
        """With its video's hash. A `version` must be that of the video as it is now."""
        item = self.catalog.find(item_id)
        sha256 = sha256_on_disk(item.video) if item else None
        if item is None or sha256 is None:
            raise Refusal(404, "There is no such video. Reload the page.")
        if version not in (None, version_of(item, sha256)):
            raise Refusal(409, "The video was replaced while it was open. Please label the new one.")
        return item, sha256

    def briefing(self, item: Item) -> Briefing:
        return briefing_of(item, self._tasks)

    def queues(self, annotator: str) -> dict[str, list[dict[str, Any]]]:
        """A video that this person labelled in any other way stays out of their split-vote queue."""
        queues: dict[str, list[dict[str, Any]]] = {RANDOM: [], SPLIT: []}
        for item in self.catalog.items():
            label = self.label(item, annotator)
            queues[RANDOM].append({"id": item.id, "done": is_done(item, label, RANDOM)})
            if item.split and (label is None or label.queue == SPLIT):
                queues[SPLIT].append({"id": item.id, "done": is_done(item, label, SPLIT)})
        return queues

    def label(self, item: Item, annotator: str) -> Label | None:
        """None unless it has answers, and about the video as it is now."""
        label = task_labels(item.run, item.task).get(annotator)
        if not (label and label.answers):
            return None
        # The reference's label names no video, so it is of the one that the run records.
        seen = label.video_sha256 or item.task.video_sha256
        return label if seen in (None, sha256_on_disk(item.video)) else None

    def answer(
        self, item: Item, sha256: str, annotator: str, queue: str, changes: Mapping[str, bool | None]
    ) -> Label:
        """None clears an answer. Any save in the random queue confirms the label as part of that sample."""
        briefing = self.briefing(item)
        if not changes.keys() <= set(briefing.asked):
            raise Refusal(400, "That question is not asked about this video. Reload the page.")
        with self._saving:
            label = self.label(item, annotator) or Label(annotator, {})
            if queue == SPLIT and label.answers and label.queue != SPLIT:
                raise Refusal(409, "You labelled this video in the random sample. Change it there.")
            answers = {
                name: value for name, value in {**label.answers, **changes}.items() if value is not None
            }
            if answers.keys() <= set(briefing.unasked):
                answers = {}
            else:
                answers |= dict.fromkeys(briefing.unasked, True)
            seed = self.catalog.seed if label.seed is None else label.seed
            label = replace(
                label,
                answers=answers,
                video_sha256=sha256,
                queue=queue,
                seed=seed if queue == RANDOM else None,
            )
            save_label(item.run, item.task, label)
        return label


def is_done(item: Item, label: Label | None, queue: str) -> bool:
    """A label from elsewhere does not do: passing over it would drain the sample of videos like it."""
    return (
        label is not None and label.queue == queue and label.answers.keys() >= {*item.run.protocol.questions}
    )


def version_of(item: Item, sha256: str) -> str:
    return json_sha256([item.id, sha256])[:16]
