"""The overwrites that bear on a command: those that it starts, and those that it takes up."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stevo_plugin.evaluation.job import ItemKey
from stevo_plugin.evaluation.vote_lookup import VoteFinder
from stevo_plugin.runs.input_findings import OverwriteResumed
from stevo_plugin.runs.run import Run
from stevo_plugin.voting.batch_jobs import JobLog
from stevo_plugin.voting.overwrite import Overwrite
from stevo_plugin.voting.store import VoteStore


@dataclass
class OverwritePlan:
    overwrites: list[Overwrite] = field(default_factory=list)
    waiting: dict[ItemKey, str] = field(default_factory=dict)
    """The command's items that are yet to be judged afresh, with their digests."""
    resumed: list[OverwriteResumed] = field(default_factory=list)

    @property
    def void(self) -> frozenset[str]:
        return frozenset(key for overwrite in self.overwrites for key in overwrite.void)


def finished_overwrites(store: VoteStore) -> set[str]:
    return store.discards.records.keys() - {overwrite.name for overwrite in Overwrite.unfinished(store)}


def plan_overwrites(
    finder: VoteFinder, runs: Sequence[Run], finished_at_start: Collection[str]
) -> OverwritePlan:
    """Any command takes up an unfinished overwrite that waits for one of its items.

    With --stevo-overwrite, the other items start a new one, unless they were overwritten while this command
    waited for its turn.
    """
    store, starting = finder.store, finder.job.settings.overwrite
    unfinished = Overwrite.unfinished(store)
    if not starting and not unfinished:
        return OverwritePlan()
    digests = _digests(finder, runs)
    plan, covered = OverwritePlan(), set[str]()
    for overwrite in unfinished:
        if not overwrite.waiting.isdisjoint(digests.values()):
            keys = [key for key, digest in digests.items() if digest in overwrite.items]
            plan.overwrites.append(replace(overwrite, subjects=_subjects(finder, runs, keys)))
            plan.resumed.append(_resumed(overwrite))
            plan.waiting |= {key: digests[key] for key in keys if digests[key] in overwrite.waiting}
            covered |= overwrite.items
        elif overwrite.void:  # it crashed as it began, and left old votes that no item may count
            plan.overwrites.append(overwrite)
    if starting:
        for name in finished_overwrites(store).difference(finished_at_start):
            covered.update(store.discards.records[name].items)
        if fresh := {key: digest for key, digest in digests.items() if digest not in covered}:
            plan.overwrites.append(_new_overwrite(finder, runs, fresh))
            plan.waiting |= fresh
    return plan


def _digests(finder: VoteFinder, runs: Sequence[Run]) -> dict[ItemKey, str]:
    digests = {}
    for key in finder.plan.running:
        if digest := finder.content_digest(key, runs[key.target]):
            digests[key] = digest
    return digests


def _new_overwrite(finder: VoteFinder, runs: Sequence[Run], digests: Mapping[ItemKey, str]) -> Overwrite:
    stems = {key: set(finder.vote_stems(key, runs[key.target])) for key in digests}
    # The jobs are read first: one that ends meanwhile has stored its votes by the time they are listed.
    jobs = JobLog(finder.store).keys_among({stem for each in stems.values() for _, stem in each})
    votes = {key: [vote for folder, stem in stems[key] for vote in folder.keys_of(stem)] for key in digests}
    all_votes = sorted({vote for each in votes.values() for vote in each})
    overwrite = Overwrite.new(finder.store, digests.values(), all_votes, jobs)
    return replace(overwrite, subjects=_subjects(finder, runs, [key for key in votes if votes[key]]))


def _subjects(finder: VoteFinder, runs: Sequence[Run], keys: Sequence[ItemKey]) -> frozenset[str]:
    return frozenset(subject for key in keys for subject in finder.subjects(key, runs[key.target]))


def _resumed(overwrite: Overwrite) -> OverwriteResumed:
    return OverwriteResumed(overwrite.name, overwrite.started, len(overwrite.waiting), len(overwrite.items))
