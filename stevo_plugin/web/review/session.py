"""One person's queues and labels, and the rules for changing them."""

import threading
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from stevo_plugin.agreement.raters import ACTIVE_JUDGE, MAJORITY
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.recording.labels import save_label
from stevo_plugin.runs.labels import RANDOM, SPLIT, Label, task_labels
from stevo_plugin.web.review.catalog import Catalog, ReviewVideo

_LONGEST_NAME = 40
# With the Catalan and Japanese middle dots, the Tibetan syllable mark, and the two zero-width joiners.
_NAME_MARKS = " _.@'-\u00b7\u30fb\u0f0b\u200c\u200d"
_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc", "'''")


class RequestRefused(Exception):
    """Its message goes to the browser, so it names no run or file."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class AnnotatorSession:
    """One person's work. It holds no answers: the label files are read for every request."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.name = name
        self._catalog = catalog
        self._saving = threading.Lock()

    def queues(self) -> dict[str, list[dict[str, Any]]]:
        """A video that this person labelled in any other way stays out of their split-vote queue."""
        queues: dict[str, list[dict[str, Any]]] = {RANDOM: [], SPLIT: []}
        for item in self._catalog.items():
            label = self.label(item)
            queues[RANDOM].append({"id": item.id, "done": is_done(item, label, RANDOM)})
            if item.split and (not label.answers or label.queue == SPLIT):
                queues[SPLIT].append({"id": item.id, "done": is_done(item, label, SPLIT)})
        return queues

    def label(self, item: ReviewVideo) -> Label:
        """A blank one, unless this person has answered about the video as it is now."""
        stored = task_labels(item.run, item.task).get(self.name)
        blank = Label(self.name, {}, extra_criteria=tuple(item.run.extra_criteria))
        if stored is None or not stored.answers:
            return replace(blank, problem=stored.problem if stored else None)
        # The reference's label names no video, so it is of the one that the run records.
        seen = stored.video_sha256 or item.task.video_sha256
        return stored if seen in (None, sha256_on_disk(item.video)) else blank

    def answer(self, item: ReviewVideo, sha256: str, queue: str, changes: Mapping[str, bool | None]) -> Label:
        """None clears an answer. Any save in the random queue confirms the label as part of that sample."""
        form = self._catalog.form(item)
        if not changes.keys() <= form.asked.keys():
            raise RequestRefused(400, "That question is not asked about this video. Reload the page.")
        with self._saving:
            label = self.label(item)
            if queue == SPLIT and label.answers and label.queue != SPLIT:
                raise RequestRefused(409, "You labelled this video in the random sample. Change it there.")
            answers = {
                name: value for name, value in {**label.answers, **changes}.items() if value is not None
            }
            if answers.keys() <= set(form.by_rule):
                answers = {}
            else:
                answers |= dict.fromkeys(form.by_rule, True)
            seed = self._catalog.seed if label.seed is None else label.seed
            label = replace(
                label,
                answers=answers,
                video_sha256=sha256,
                queue=queue,
                seed=seed if queue == RANDOM else None,
                problem=None,
            )
            save_label(item.run, item.task, label)
        return label


class Annotators:
    """One session for each person. Ana and ana are one person, as they are one file on some systems."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        known = sorted({name for item in catalog.items() for name in task_labels(item.run, item.task)})
        self._by_spelling = {name: AnnotatorSession(catalog, name) for name in known}
        self._by_person = {_person(name): session for name, session in self._by_spelling.items()}

    def session(self, typed: str) -> AnnotatorSession:
        name = unicodedata.normalize("NFC", " ".join(typed.split()))
        if not _is_name(name.translate(_APOSTROPHES)) or _person(name) in (ACTIVE_JUDGE, MAJORITY):
            raise RequestRefused(
                400,
                f"Use a name of up to {_LONGEST_NAME} letters, digits, spaces and . _ - @ ' that starts "
                f"with a letter or digit. The names {ACTIVE_JUDGE} and {MAJORITY} are taken.",
            )
        new = AnnotatorSession(self._catalog, name)
        return self._by_spelling.get(name) or self._by_person.setdefault(_person(name), new)


def _person(name: str) -> str:
    """A phone types a curly apostrophe where a laptop types a straight one."""
    return unicodedata.normalize("NFC", name).translate(_APOSTROPHES).casefold()


def _is_name(name: str) -> bool:
    """Many scripts write their vowels as combining marks, which are not letters to `str.isalnum`."""
    plain = all(unicodedata.category(char)[0] in "LMN" or char in _NAME_MARKS for char in name)
    return plain and 0 < len(name) <= _LONGEST_NAME and (name[0].isalnum() or name[0] in "_'")


def required_questions(item: ReviewVideo, label: Label) -> set[str]:
    """A criterion that the run gained after the label was begun is asked, but not required."""
    return {*item.run.protocol.questions, *(item.run.extra_criteria.keys() & label.extra_criteria)}


def is_done(item: ReviewVideo, label: Label, queue: str) -> bool:
    """A label from elsewhere does not do: passing over it would drain the sample of videos like it."""
    return label.queue == queue and label.answers.keys() >= required_questions(item, label)
