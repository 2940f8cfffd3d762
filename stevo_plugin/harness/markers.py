"""The markers by which `-m` selects items: their criterion, their task's category and its hiding."""

import re
from typing import get_args

import pytest

from stevo_plugin.benchmark.categories import CATEGORY_TITLES, UNCATEGORIZED
from stevo_plugin.benchmark.submission import Case
from stevo_plugin.benchmark.task import Hiding
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.evaluation.job import Job

_BUILT_IN_CATEGORIES = (*CATEGORY_TITLES, UNCATEGORIZED)
_PREFIX = "category_"
# The operators of `-m`, and what `pytest.mark` refuses as a misspelling of `parametrize`.
_UNUSABLE = {"and", "or", "not", "parameterize", "parametrise", "parameterise"}


class TaskMarkers:
    """A user's own category is the marker `category_NAME`, and `NAME` too unless that means something else.

    `category: skip` must not skip its tasks, and `-m physics` must not select `category: physics`.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._by_category = {name: [name] for name in _BUILT_IN_CATEGORIES}

    def register(self, config: pytest.Config) -> None:
        meanings = {
            **dict.fromkeys((*CRITERIA, *self._job.settings.extra_criteria), "items of this criterion"),
            **dict.fromkeys(get_args(Hiding), "tasks with this kind of hiding"),
        }
        registered = {re.split(r"[:(]", line)[0].strip() for line in config.getini("markers")}
        taken = {*_UNUSABLE, *meanings, *registered}
        for category in self._own_categories():
            word = re.sub(r"[^\w-]", "_", category)
            is_free = word not in taken and not word.startswith(("_", _PREFIX))
            self._by_category[category] = [_PREFIX + word, word] if is_free else [_PREFIX + word]
        for names in self._by_category.values():
            meanings |= dict.fromkeys(names, "tasks of this category")
        for name, meaning in meanings.items():
            config.addinivalue_line("markers", f"{name}: pytest-stevo's {meaning}")

    @property
    def names(self) -> set[str]:
        """All that a task can have."""
        return {*get_args(Hiding), *(name for names in self._by_category.values() for name in names)}

    def of(self, case: Case) -> set[str]:
        return {case.hiding, *self._by_category[case.task.category]} if case.task else set()

    def _own_categories(self) -> list[str]:
        tasks = self._job.targets[0].submission.tasks.values()
        return sorted({task.category for task in tasks}.difference(_BUILT_IN_CATEGORIES))
