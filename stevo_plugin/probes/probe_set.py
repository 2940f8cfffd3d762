"""A set of probes on disk: ordinary tasks and outputs, and apart from both, the answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from stevo_plugin import __version__
from stevo_plugin.digests import json_sha256
from stevo_plugin.probes.faults import FAULTS, Fault
from stevo_plugin.probes.hiding import MEANS, Means
from stevo_plugin.probes.rendering import Source, render_video, timing_for, write_task
from stevo_plugin.probes.sources import SCENES, SimulatedScene
from stevo_plugin.storage import write_json

ANSWERS_VERSION = 1


@dataclass(frozen=True)
class Probe:
    id: str
    """A digest, so that no file name or item id tells the fault."""
    scene: str
    hiding: Means
    """What the prompt asks for."""
    fault: Fault
    hidden: tuple[float, float] | None
    """The seconds between which nothing of the scene can be seen."""
    answers: dict[str, bool]
    """Only those that are known by construction."""


@dataclass(frozen=True)
class ProbeSet:
    folder: Path
    probes: tuple[Probe, ...]

    @property
    def tasks(self) -> Path:
        return self.folder / "tasks"

    @property
    def outputs(self) -> Path:
        return self.folder / "outputs"

    def video(self, probe: Probe) -> Path:
        return self.outputs / f"{probe.id}.mp4"


def write_probe_set(
    root: Path,
    *,
    seed: int = 0,
    sources: Sequence[Source] | None = None,
    full: bool = False,
    on_render: Callable[[Source], None] | None = None,
) -> ProbeSet:
    """Write the set into a folder of its own under `root`, keeping the videos that are already there.

    The sources are by default the simulated scenes, laid out by `seed`. Each is faithful under all three
    means of hiding, and has each fault under one of them, or with `full` under all.
    """
    sources = [SimulatedScene(scene, seed) for scene in SCENES.values()] if sources is None else sources
    planned = [
        (source, probe) for turn, source in enumerate(sources) for probe in _plan(source, seed + turn, full)
    ]
    ids = sorted(probe.id for _, probe in planned)
    probe_set = ProbeSet(root / f"set-{json_sha256(ids)[:8]}", tuple(probe for _, probe in planned))
    lacking = [(source, probe) for source, probe in planned if not _is_written(probe_set, probe)]
    for source, pairs in groupby(lacking, key=lambda pair: pair[0]):
        if on_render:
            on_render(source)
        for _, probe in pairs:
            write_task(probe_set.tasks, probe.id, source.text, source.hider(probe.hiding), source.view(0))
            render_video(
                source,
                probe_set.video(probe),
                means=probe.hiding,
                fault=probe.fault,
                timing_seed=source.identity,
            )
        source.release()
    write_json(probe_set.outputs / "probes.json", {probe_id: f"{probe_id}.mp4" for probe_id in ids})
    answers = {"schema_version": ANSWERS_VERSION, "probes": [asdict(probe) for probe in probe_set.probes]}
    write_json(probe_set.folder / "answers.json", answers)
    return probe_set


def _plan(source: Source, turn: int, full: bool) -> Iterator[Probe]:
    for number, fault in enumerate(FAULTS):
        if fault not in source.faults:
            continue
        for means in MEANS if full or fault == "faithful" else [MEANS[(turn + number) % len(MEANS)]]:
            timing = timing_for(source, means, source.identity)
            recipe = [__version__, source.identity, source.text.trigger, means, fault]
            yield Probe(
                id=f"probe_{json_sha256(recipe)[:12]}",
                scene=source.name,
                hiding=means,
                fault=fault,
                hidden=None
                if fault == "never_hidden"
                else (round(timing.hidden, 3), round(timing.reveal, 3)),
                answers=source.answers(fault, means),
            )


def _is_written(probe_set: ProbeSet, probe: Probe) -> bool:
    return probe_set.video(probe).exists() and (probe_set.tasks / probe.id / f"{probe.id}.yaml").exists()
