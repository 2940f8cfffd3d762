"""The rates that papers give for models on the benchmark."""

from dataclasses import dataclass

PAPER = "arXiv 2603.13215"
LATER_PAPER = "arXiv 2610.30717"
COLUMNS = (
    "task_success",
    "state_progress",
    "physical_plausibility",
    "coherence",
    "observation_control",
    "action_control",
)


@dataclass(frozen=True)
class Published:
    model: str
    camera: bool
    rates: dict[str, float]


def _row(model: str, *percentages: float, camera: bool = False) -> Published:
    rates = {metric: round(each / 100, 3) for metric, each in zip(COLUMNS, percentages, strict=True)}
    return Published(model, camera, rates)


PUBLISHED = (
    _row("Veo 3", 8.7, 17.4, 82.6, 66.5, 81.6, 88.0),
    _row("Sora 2 Pro", 8.1, 13.1, 85.5, 69.7, 69.4, 80.4),
    _row("WAN 2.2", 0.9, 7.7, 52.0, 58.4, 46.2, 76.5),
    _row("HunyuanVideo 1.5", 0.9, 4.1, 42.1, 59.1, 31.2, 81.0),
    _row("CogVideoX 1.5", 0.5, 1.4, 68.5, 67.1, 22.2, 75.5),
    _row("Genie 3", 0.0, 2.9, 15.2, 27.3, 84.7, 78.6, camera=True),
    _row("HY-WorldPlay", 0.0, 0.0, 72.2, 88.2, 55.4, 64.9, camera=True),
    _row("LingBot", 0.0, 3.4, 40.7, 76.3, 35.6, 67.8, camera=True),
    _row("GEN3C", 0.0, 0.0, 30.6, 82.4, 90.6, 57.6, camera=True),
)
LATER_PUBLISHED = (
    _row("Wan2.2-TI2V-5B", 0.9, 10.9, 51.6, 62.4, 45.7, 54.3),
    _row("LTX-Video-2.5", 0.9, 14.0, 66.5, 95.0, 55.9, 56.8),
    _row("MiniMax-H3", 17.7, 25.3, 70.6, 88.2, 87.6, 81.5),
    _row("MiniMax-H3, rewritten prompts", 45.7, 51.2, 96.8, 94.6, 89.5, 85.2),
)
"""From Table 2 of the later paper. Its success is said to be conditioned on control."""
