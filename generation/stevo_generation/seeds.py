"""The folders of one model's seeds: what the first can reuse, and whether the model heeds its seed."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import av

from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.models import SimulatedModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.plan import GenerationPlan
from stevo_plugin.benchmark.manifest import MANIFEST_NAME, read_manifest_header
from stevo_plugin.errors import SetupError


class SeedIgnored(SetupError):
    """Every further video would be a copy."""


def unseeded_folders(plain: OutputsFolder, seeded: Sequence[OutputsFolder]) -> dict[Path, OutputsFolder]:
    """`plain`, made without --seeds, by the path of the folder of its seed. No seed at all counts as 0."""
    header = read_manifest_header(plain.path)
    if header is None:
        return {}
    own_seed = header.get("seed") or 0
    return {folder.path: plain for folder in seeded if folder.seed == own_seed}


def link_seeds(plans: Sequence[GenerationPlan], plain: OutputsFolder) -> None:
    """Tell each plan of `plain`'s model which other folders its videos must differ from."""
    # A simulated model heeds its seed, but draws a visible task alike under each.
    if isinstance(plain.model, SimulatedModel):
        return
    own = [plan for plan in plans if plan.folder.model.name == plain.model.name]
    compared = list(own)
    # A script's default seed is not known, and may be among those that are asked for.
    is_another_seed = plain.seed is not None and all(plan.folder.seed != plain.seed for plan in own)
    if is_another_seed and (read_manifest_header(plain.path) or {}).get("seed") == plain.seed:
        compared.append(GenerationPlan(plain, own[0].orders, own[0].options, plain.overwrite()))
    for plan in own:
        plan.other_seeds = [other for other in compared if other is not plan]


def link_seeds_beside(plan: GenerationPlan) -> None:
    """Python fills one folder a call, so the other seeds of these weights are looked for beside it."""
    own, model = plan.folder, plan.folder.model
    settings = model.stored_settings()
    weights = (model.name, settings.get("checkpoint"), settings.get("step"))
    others = []
    for manifest in sorted(own.path.parent.glob(f"*/{MANIFEST_NAME}")):
        with suppress(SetupError):  # a neighbour's damage is not this call's
            header = read_manifest_header(manifest.parent) or {}
            same_weights = (header.get("model"), header.get("checkpoint"), header.get("step")) == weights
            if same_weights and manifest.parent != own.path and header.get("seed") not in (None, own.seed):
                folder = OutputsFolder(manifest.parent, model, manifest.parent.name, header["seed"])
                others.append(GenerationPlan(folder, plan.orders, plan.options, folder.overwrite()))
    plan.other_seeds = others


class SeedCheck:
    """Finds a video that equals another seed's, before any pair has shown that the two seeds differ."""

    def __init__(self, plan: GenerationPlan) -> None:
        self._plan = plan
        self._unproven = list(plan.other_seeds)

    def seed_with_same_video(self, order: Order, video: Path) -> OutputsFolder | None:
        for other in list(self._unproven):
            if not other.is_delivered(order):
                continue
            are_equal = _are_equal(video, other.folder.video_path(order.id))
            if are_equal and not self._some_pair_differs(other):
                return other.folder
            if are_equal is not None:
                self._unproven = [each for each in self._unproven if each is not other]
        return None

    def _some_pair_differs(self, other: GenerationPlan) -> bool:
        plan = self._plan
        shared = (order.id for order in plan.orders if plan.is_delivered(order) and other.is_delivered(order))
        return any(
            _are_equal(plan.folder.video_path(each), other.folder.video_path(each)) is False
            for each in shared
        )


def _are_equal(one: Path, other: Path) -> bool | None:
    """None if either cannot be read."""
    digests = _pictures_sha256(one), _pictures_sha256(other)
    return None if None in digests else digests[0] == digests[1]


def _pictures_sha256(path: Path) -> str | None:
    """Of the encoded pictures alone, since a file's metadata can hold the time or the seed."""
    digest = hashlib.sha256()
    with suppress(OSError, av.FFmpegError, IndexError), av.open(str(path), metadata_errors="ignore") as video:
        for packet in video.demux(video=0):
            digest.update(bytes(packet))
        return digest.hexdigest()
    return None
