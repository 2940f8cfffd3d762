"""What one call brings to one run folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stevo_plugin.benchmark.submission import Submission
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.results.folder import editing, load_run
from stevo_plugin.results.layout import SUMMARY
from stevo_plugin.results.reconciling.changes import Changes
from stevo_plugin.results.reconciling.judges import Settings, seat_judges
from stevo_plugin.results.reconciling.tasks import Digest, TaskUpdate
from stevo_plugin.results.run import Run


class Preview(NamedTuple):
    run: Run
    """As it would be."""
    dropped: int
    """How many items would lose their verdicts."""
    outdated: bool
    """The folder is new, or holds a verdict or a gate that must go."""


@dataclass(frozen=True)
class Intake:
    folder: Path
    submission: Submission
    digest: Digest
    protocol: str | None = None
    """None leaves the folder's own, unless the call judges all of the paper's criteria."""
    settings: Settings = field(default_factory=dict)
    """By criterion, for those that this call judges."""
    predictions: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """A baseline's."""
    overwrite: bool = False
    dataset_revision: str | None = None

    def preview(self) -> Preview:
        """Nothing is written."""
        exists = (self.folder / SUMMARY).exists()
        run = load_run(self.folder) if exists else Run(self.folder, self.folder.name)
        gated = run.gate is not None
        dropped = len(self._reconcile(run, closing=False).stale)
        return Preview(run, dropped, outdated=not exists or gated or bool(dropped))

    @contextmanager
    def editing(self, *, closing: bool = False) -> Iterator[Run]:
        """When `closing`, what does not match this call was put there by another run, and is not dropped."""
        with editing(self.folder) as run:
            changes = self._reconcile(run, closing=closing)
            changes.before_summary()
            yield run
        changes.after_summary()

    def _reconcile(self, run: Run, *, closing: bool) -> Changes:
        changes = Changes(run)
        TaskUpdate(changes, self.submission, self.digest, self.overwrite, closing).apply()
        self._adopt_predictions(changes)
        if self.protocol == "physics" and not run.by_judge:
            changes.move_under_slugs()
        seat_judges(changes, self.settings, overwrite=self.overwrite, closing=closing)
        if self.protocol or self.settings.keys() >= set(PROTOCOLS["paper"].criteria):
            run.protocol_name = self.protocol or "paper"
        run.name, run.gate, run.dataset_revision = self.folder.name, None, self.dataset_revision
        run.outputs, run.camera = self.submission.folder, self.submission.camera
        return changes

    def _adopt_predictions(self, changes: Changes) -> None:
        held = changes.run.predictions
        replaced = {key for key, adopted in self.predictions.items() if held.get(key, adopted) != adopted}
        for task_id in changes.run.tasks if replaced else ():
            changes.drop(task_id, lambda result: result.prediction in replaced)
        held.update(self.predictions)
