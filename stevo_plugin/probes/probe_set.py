"""A set of probes on disk: ordinary tasks and outputs, and apart from both, the answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from stevo_plugin.digests import json_sha256
from stevo_plugin.probes.faults import FAILURE_MODES, FAULTS, STANDARD_FAULTS, Fault
from stevo_plugin.probes.hiding import MEANS, MEANS_OF_VARIANT, Means, Variant
from stevo_plugin.probes.rendering import Source, frames, timing_for, write_task, write_video
from stevo_plugin.probes.sources import GROWING_SCENES, SCENES, SimulatedScene
from stevo_plugin.storage import write_json
from stevo_plugin.video.signals.findings import FailureMode

ANSWERS_VERSION = 1
# Part of each probe's id. Change it only when the probes look different, which costs their votes.
_RENDERING = "0.1.0"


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
    failure_mode: FailureMode | None = None
    """The right diagnosis, where the fault fails state progress in a way that can be seen."""
    variant: Variant | None = None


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
    extended: bool = False,
    on_render: Callable[[Source], None] | None = None,
) -> ProbeSet:
    """Write the set into a folder of its own under `root`, keeping the videos that are already there.

    The sources are by default the simulated scenes, laid out by `seed`. Each is faithful under all three
    means of hiding, and has each fault under one of them, or with `full` under all. `extended` adds the
    growing scenes, a fault for every failure mode, and the harder variants of hiding.
    """
    scenes = SCENES | GROWING_SCENES if extended else SCENES
    sources = [SimulatedScene(scene, seed) for scene in scenes.values()] if sources is None else sources
    planned = [
        (source, probe)
        for turn, source in enumerate(sources)
        for probe in plan_probes(source, seed + turn, full=full, extended=extended)
    ]
    ids = sorted(probe.id for _, probe in planned)
    probe_set = ProbeSet(root / f"set-{json_sha256(ids)[:8]}", tuple(probe for _, probe in planned))
    lacking = [(source, probe) for source, probe in planned if not _is_written(probe_set, probe)]
    for source, pairs in groupby(lacking, key=lambda pair: pair[0]):
        if on_render:
            on_render(source)
        for _, probe in pairs:
            hider = source.hider(probe.hiding, probe.variant)
            timing = timing_for(source, probe.hiding, source.identity, probe.variant)
            write_task(probe_set.tasks, probe.id, source.text, hider, source.view(0))
            write_video(frames(source, hider, probe.fault, timing), hider.size, probe_set.video(probe))
        source.release()
    write_json(probe_set.outputs / "probes.json", {probe_id: f"{probe_id}.mp4" for probe_id in ids})
    answers = {"schema_version": ANSWERS_VERSION, "probes": [asdict(probe) for probe in probe_set.probes]}
    write_json(probe_set.folder / "answers.json", answers)
    return probe_set


def plan_probes(
    source: Source, turn: int = 0, *, full: bool = False, extended: bool = False
) -> Iterator[Probe]:
    """`turn` rotates which means of hiding each fault gets."""
    for number, fault in enumerate(FAULTS if extended else STANDARD_FAULTS):
        if fault not in source.faults:
            continue
        if full or fault == "faithful":
            yield from (_probe(source, fault, means) for means in MEANS)
        else:
            yield _probe(source, fault, MEANS[(turn + number) % len(MEANS)])
    if extended:
        for variant in source.variants:
            yield _probe(source, "faithful", MEANS_OF_VARIANT[variant], variant)
            yield _probe(source, "paused", MEANS_OF_VARIANT[variant], variant)


def _probe(source: Source, fault: Fault, means: Means, variant: Variant | None = None) -> Probe:
    timing = timing_for(source, means, source.identity, variant)
    reveal = source.seconds if fault == "never_shown_again" else timing.reveal
    recipe = [_RENDERING, source.identity, source.text.trigger, means, fault]
    if variant:
        recipe.append(variant)
    answers = source.answers(fault, means)
    # A reset that changes nothing that can be seen looks like a pause.
    unseen_reset = fault == "reset" and "coherence" not in answers
    return Probe(
        id=f"probe_{json_sha256(recipe)[:12]}",
        scene=source.name,
        hiding=means,
        fault=fault,
        hidden=None if fault == "never_hidden" else (round(timing.hidden, 3), round(reveal, 3)),
        answers=answers,
        failure_mode=None if unseen_reset else FAILURE_MODES.get(fault),
        variant=variant,
    )


def _is_written(probe_set: ProbeSet, probe: Probe) -> bool:
    return probe_set.video(probe).exists() and (probe_set.tasks / probe.id / f"{probe.id}.yaml").exists()
