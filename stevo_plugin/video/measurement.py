"""What a video's pictures show, measured once while it is checked. This module loads no video library."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from stevo_plugin.video.signals.findings import HiddenWindow

MEASURING_VERSION = 1
"""Rises when a video may get another Measurement, so that remembered ones are made again."""


@dataclass(frozen=True)
class Measurement:
    hiding: HiddenWindow | None = None
    """The longest, as pixel signals estimate it. One that ends comes before one that does not."""
    looks_split: bool = False
    """The first frame may be made of panes. `panes.pane_fault` decides."""

    @property
    def hidden_seconds(self) -> float | None:
        """None where no hiding was found, or the scene is not shown again."""
        if self.hiding is None or not self.hiding.returned:
            return None
        return round(self.hiding.end - self.hiding.start, 2)

    def as_record(self) -> dict[str, Any]:
        return {**asdict(self), "version": MEASURING_VERSION}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self | None:
        """None for a record that is damaged, or that another method made."""
        if record.get("version") != MEASURING_VERSION:
            return None
        try:
            hiding = HiddenWindow(**record["hiding"]) if record["hiding"] else None
            return cls(hiding, record["looks_split"])
        except (KeyError, TypeError):
            return None
