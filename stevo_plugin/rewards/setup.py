"""What a scorer's options come to: its judges, its store and each task's stages. Faults are found here."""

import warnings
from collections.abc import Mapping
from typing import Any

from stevo_plugin.benchmark.hiding import reference_occlusion
from stevo_plugin.criteria.criterion import Question
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.criteria.stages import in_stage_order
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.judge_checks import (
    check_servers_are_used,
    judges_of,
    require_prices,
    require_setup,
)
from stevo_plugin.evaluation.keywords import settings_of
from stevo_plugin.evaluation.settings import check_asks_as_reference
from stevo_plugin.judges.batches import is_batched
from stevo_plugin.judges.prices import Prices
from stevo_plugin.options import JudgeOptions, LimitOptions, StoreOptions, TaskOptions, options_in
from stevo_plugin.reporting.session_ending import ending_text
from stevo_plugin.rewards.task import Brief
from stevo_plugin.runs.session_findings import WeightsUnproven
from stevo_plugin.text import one_line
from stevo_plugin.voting.batch_jobs import JobLog
from stevo_plugin.voting.deliberation import VotingContext
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.memory_store import MemoryStore
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.weights import WeightsLog, may_have_changed

_OPTIONS = options_in(TaskOptions, JudgeOptions, LimitOptions, StoreOptions)


class ScorerOptions(TaskOptions, JudgeOptions, LimitOptions, StoreOptions):
    """The keywords of `Scorer`."""


class ScorerSetup:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.settings, self.ensembles = settings_of(options, caller="Scorer", allowed=_OPTIONS)
        self.keeps_votes = options.get("cache_dir") is not None
        self.judges = judges_of(self.ensembles)
        self.prices = Prices.load(self.settings.prices)
        criteria = [self.settings.criterion(name) for name in self.ensembles]
        self.criteria = {question: criterion for criterion in criteria for question in criterion.questions}
        """By question."""
        self._check_judges()
        self.context = self._open_store()
        self._doubts = self._check_servers()
        for criterion in criteria:
            self.context.rubrics.digest(criterion)  # which tries out the user's own

    def stages_of(self, brief: Brief) -> list[Question]:
        """Without those that the task does not ask for, and those that the judge can never answer."""
        self._require_hiding_is_asked(brief)
        stages = []
        for question in in_stage_order(self.criteria):
            criterion = self.criteria[question]
            is_answered = all(judge.answers(question.name) for judge in self.ensembles[criterion.name].judges)
            if is_answered and not question.is_true_by_rule(criterion.facts(brief.case)):
                self._require_frame(question, brief)
                stages.append(question)
        if not stages:
            raise SetupError(
                f"{self.judges[0].name} answers none of the task's questions. Choose another judge."
            )
        return stages

    def warn_of_reuse(self) -> None:
        """Once for each judge."""
        for name in list(self._doubts):
            if name in self.context.reused and (doubt := self._doubts.pop(name, None)):
                warnings.warn(ending_text(doubt), stacklevel=3)

    def _require_hiding_is_asked(self, brief: Brief) -> None:
        """Or a video that never hides its subject would earn the whole reward."""
        case = brief.case
        if not self.settings.reference or case.task is None or case.hiding == "none":
            return
        if reference_occlusion(case.task, camera=case.camera) == "none":
            raise SetupError(
                "The authors' rule finds no hiding in this task, so their prompts would reward a video that "
                "hides nothing. Begin the prompt's reveal with 'After a pause', or leave out "
                f"--stevo-reference. The prompt: {one_line(case.task.video_prompt, 200)}"
            )

    def _require_frame(self, question: Question, brief: Brief) -> None:
        criterion, task = self.criteria[question], brief.case.task
        prediction = criterion.prediction
        if prediction is None or criterion.facts(brief.case)[prediction.name]:
            return
        has_frame = brief.picture or (task and task.frame)
        if not has_frame and self.ensembles[criterion.name].judges[0].answers(prediction.name):
            raise SetupError(
                "The task has no initial frame, from which the judge predicts its process. Give "
                "Task(image=...) or Task(expected_process=...), or put the frame beside the task's file."
            )

    def _check_judges(self) -> None:
        settings = self.settings
        if settings.offline and not self.keeps_votes:
            raise SetupError(
                "--stevo-offline uses stored votes only. Name their store with --stevo-cache-dir."
            )
        paid = [judge for judge in self.judges if not judge.screening]
        if paid and (settings.judge_settings.tier == "batch" or any(map(is_batched, paid))):
            raise SetupError("A Scorer cannot wait hours for batch jobs. Leave out --stevo-tier=batch.")
        if settings.reference:
            for judge in self.judges:
                check_asks_as_reference(judge)
        check_servers_are_used(self.judges, settings.judge_settings.servers)
        if settings.offline:
            return
        if settings.budget is not None:
            require_prices(self.judges, self.prices)
        require_setup(self.judges)

    def _open_store(self) -> VotingContext:
        settings, rubrics = self.settings, Rubrics(self.settings.rubrics)
        if self.keeps_votes:
            store = VoteStore(settings.store)
            if not settings.offline:
                store.check_writable()
            store.recover()
            store.copy_earlier_votes()
            context = VotingContext(store, MediaCache(settings.store), rubrics, settings.all_votes)
            context.in_jobs = JobLog(store).claims().keys()
        else:
            context = VotingContext(MemoryStore(), MediaCache(None), rubrics, settings.all_votes)
        if not settings.offline:
            context.rechecking = self.judges
        return context

    def _check_servers(self) -> dict[str, WeightsUnproven]:
        """Returns, by judge, what to say if its stored votes are reused."""
        log, doubts = WeightsLog(self.context.store), {}
        for judge in self.context.rechecking:
            served = log.check_servers(judge)
            if may_have_changed(judge, served):
                doubts[judge.name] = WeightsUnproven(judge.name, served)
        return doubts
