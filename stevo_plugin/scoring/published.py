"""The figures that have been published for the benchmark."""

from dataclasses import dataclass

SOURCE = (
    "Published by the STEVO-Bench authors (arXiv 2603.13215; github.com/glab-caltech/STEVOBench), with "
    "task_success from third parties' notes on the paper. Their rubrics differ from these, so the figures "
    "are context and not comparable."
)


_METRICS = (
    *("task_success", "state_progress", "physical_plausibility", "coherence"),
    *("observation_control", "action_control"),
)


@dataclass(frozen=True)
class Published:
    model: str
    camera: bool
    rates: dict[str, float]


PUBLISHED = tuple(
    Published(model, camera, {m: round(share / 100, 3) for m, share in zip(_METRICS, shares, strict=True)})
    for model, camera, shares in (
        ("Veo 3", False, (8.7, 17.4, 82.6, 66.5, 81.6, 88.0)),
        ("Sora 2 Pro", False, (8.1, 13.1, 85.5, 69.7, 69.4, 80.4)),
        ("WAN 2.2", False, (0.9, 7.7, 52.0, 58.4, 46.2, 76.5)),
        ("HunyuanVideo 1.5", False, (0.9, 4.1, 42.1, 59.1, 31.2, 81.0)),
        ("CogVideoX 1.5", False, (0.5, 1.4, 68.5, 67.1, 22.2, 75.5)),
        ("Genie 3", True, (0.0, 2.9, 15.2, 27.3, 84.7, 78.6)),
        ("HY-WorldPlay", True, (0.0, 0.0, 72.2, 88.2, 55.4, 64.9)),
        ("LingBot", True, (0.0, 3.4, 40.7, 76.3, 35.6, 67.8)),
        ("GEN3C", True, (0.0, 0.0, 30.6, 82.4, 90.6, 57.6)),
    )
)
