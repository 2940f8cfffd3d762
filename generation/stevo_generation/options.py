"""How a run is carried out. None of this changes what a video shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ArrayOptions:
    size: int
    executor: str = "slurm"
    sbatch: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Options:
    workers: int = 1
    overwrite: bool = False
    keep_existing: bool = False
    send_again: bool = False
    array: ArrayOptions | None = None
