"""The controller's books: what was selected, what has reported, and what that means for the run folders."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from stevo_plugin.benchmark.dataset import dataset_revision
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.result import GateResult
from stevo_plugin.gate.scope import check_gate
from stevo_plugin.gate.spec import GateSpec
from stevo_plugin.harness.job import Address, Job
from stevo_plugin.harness.plan import Briefing, Plan
from stevo_plugin.runs.recording import Outcome, place_last_frames, record
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.update import Preview, RunUpdate, has_voted
from stevo_plugin.scoring.exports import write_rows
from stevo_plugin.voting.media import Media
from stevo_plugin.voting.overwrite import Overwrite
from stevo_plugin.voting.store import Shelf
from stevo_plugin.voting.usage import Usage


@dataclass
class Closing:
    """How a call ended."""

    runs: list[Run] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    """By node id, for this call's items."""
    unfinished: str | None = None
    gate: GateResult | None = None

    def exit_code(self, *, items_failed: bool) -> ExitCode:
        if self.unfinished:
            return ExitCode.INCOMPLETE
        if self.gate:
            return self.gate.exit_code
        if any(result.error for result in self.results.values()):
            return ExitCode.INCOMPLETE
        return ExitCode.FAILED if items_failed else ExitCode.OK


class Ledger:
    """`review` a plan without writing, `open` the run folders, `enter` each outcome, and `close`."""

    def __init__(self, job: Job, media: Media, gate: GateSpec | None) -> None:
        self._job, self._media, self._gate = job, media, gate
        self.plan: Plan | None = None
        self.opened = False
        self.finished: set[str] = set()
        self._briefing: Briefing | None = None
        self._intakes: list[RunUpdate] = []
        self._previews: list[Preview] = []
        self._outcomes: dict[str, Outcome] = {}
        self._lost: list[str] = []

    def review(self, plan: Plan) -> Briefing:
        if self._briefing is None:
            self._intakes = self._intakes_for(plan)
            self._previews = [intake.preview() for intake in self._intakes]
            runs = [preview.run for preview in self._previews]
            briefing = self._brief(plan, runs)
            if self._gate and briefing.imported:
                raise SetupError(
                    f"The run folder holds {len(briefing.imported)} verdicts that the reference cast, for "
                    "videos that it did not fingerprint. To gate these videos, add --stevo-overwrite or "
                    "--stevo-run-name."
                )
            if self._gate and plan.items:
                check_gate(self._gate, runs, _selection(plan))
            self.plan, self._briefing = plan, briefing
        elif plan != self.plan:
            raise SetupError(
                "The workers selected different items or judges. Make conftest.py deterministic."
            )
        return self._briefing

    def open(self) -> int:
        """Drop stale verdicts and the last gate before any call, so a killed run leaves neither behind."""
        for intake, preview in zip(self._intakes, self._previews, strict=True):
            if preview.outdated:
                with intake.editing():
                    pass
        if self._briefing and self._briefing.overwrite:
            self._briefing.overwrite.begin()
        self.opened = True
        return sum(preview.dropped for preview in self._previews)

    def enter(self, nodeid: str, outcome: Outcome) -> None:
        self._outcomes[nodeid] = outcome

    def enter_error(self, nodeid: str, reason: str) -> None:
        """For an error outside the judging, such as in a user's fixture."""
        assert self.plan is not None
        outcome = self._outcomes.get(nodeid, Outcome(Result(CRITERIA[self.plan.items[nodeid].criterion])))
        if not outcome.result.error:
            self._outcomes[nodeid] = replace(outcome, result=replace(outcome.result, error=reason))

    def enter_lost(self, nodeid: str) -> None:
        self._lost.append(nodeid)

    def close(self, usage: dict[int, Usage], *, halted: bool) -> Closing:
        assert self.plan is not None
        assert self._briefing is not None
        closing = Closing(unfinished=self._unfinished(self.plan))
        shard = self._job.options.shard
        with ExitStack() as held:
            closing.runs = [held.enter_context(intake.editing(closing=True)) for intake in self._intakes]
            for nodeid, (account, task_id, criterion) in self.plan.items.items():
                run = closing.runs[account]
                if nodeid in self._outcomes and criterion in self.plan.settings:
                    closing.results[nodeid] = record(
                        run, task_id, criterion, self._outcomes[nodeid], self._media
                    )
            if self._gate:
                selection = _selection(self.plan)
                closing.gate = evaluate_gate(
                    self._gate, closing.runs, selection, unfinished=closing.unfinished
                )
            for account, run in enumerate(closing.runs):
                run.latest_usage = usage.get(account, Usage())
                run.usage += run.latest_usage
                run.shards = sorted({*run.shards, f"{shard[0]}/{shard[1]}"}) if shard else []
                run.gate = closing.gate.to_json() if closing.gate else None
                run.judgings.sort(key=has_voted)
                place_last_frames(run, self._media)
                write_rows(run)
        if self._briefing.overwrite and not halted and not closing.unfinished:
            self._briefing.overwrite.finish()
        return closing

    def _unfinished(self, plan: Plan) -> str | None:
        silent = plan.items.keys() - self.finished - set(self._lost)
        reasons = [f"a worker died on {nodeid}" for nodeid in self._lost[:1]]
        reasons += [f"{len(silent)} of {len(plan.items)} selected items never reported"] * bool(silent)
        return ", and ".join(reasons) or None

    def _intakes_for(self, plan: Plan) -> list[RunUpdate]:
        options, baselines = self._job.options, self._gate.baselines if self._gate else ()
        return [
            RunUpdate(
                folder=account.folder,
                submission=account.submission,
                digest=self._media.digest,
                protocol=options.protocol,
                ensembles=plan.settings,
                predictions={
                    key: each for run in reversed(baselines) for key, each in run.predictions.items()
                },
                overwrite=options.overwrite,
                dataset_revision=dataset_revision(options.tasks),
            )
            for account in self._job.accounts
        ]

    def _brief(self, plan: Plan, runs: list[Run]) -> Briefing:
        imported: dict[Address, Result] = {}
        for address in () if self._job.options.overwrite else plan.items.values():
            result = runs[address.account].results(address.task_id).get(address.criterion)
            if result and result.imported:
                imported[address] = result.paid
        predictions = {account: dict(run.predictions) for account, run in enumerate(runs)}
        return Briefing(predictions, imported, self._overwrite(plan))

    def _overwrite(self, plan: Plan) -> Overwrite | None:
        """Only the same items, settings and run folders resume an unfinished one."""
        if not self._job.options.overwrite:
            return None
        folders = [str(account.folder) for account in self._job.accounts]
        key = json_sha256([folders, sorted(plan.items), plan.settings])
        return Overwrite(Shelf(self._job.options.store, "overwrites").path(key, ".unfinished"))


def _selection(plan: Plan) -> dict[str, frozenset[str]]:
    criteria: dict[str, set[str]] = defaultdict(set)
    # A criterion whose every item is marked to be skipped has no judge, so older verdicts must not stand in.
    for address in (address for address in plan.items.values() if address.criterion in plan.settings):
        criteria[address.task_id].add(address.criterion)
    return {task_id: frozenset(names) for task_id, names in criteria.items()}
