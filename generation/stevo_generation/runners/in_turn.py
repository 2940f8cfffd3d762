"""Makes videos one at a time, and stops when the model keeps failing in the same way."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.orders import Order

# A scene's tasks share a frame, so one bad frame can fail several in a row.
_SCENES_FAILING_ALIKE = 3


@dataclass(frozen=True)
class ModelFault:
    kind: Literal["raised", "exited", "timed_out", "unusable_video"]
    message: str
    model_said: str = ""
    """Its exception, or the last line of its output."""

    def cause(self, order: Order) -> tuple[str, str]:
        """Equal for failures that have one cause, whose ids, sizes and times differ."""
        return self.kind, re.sub(rf"\b{re.escape(order.id)}\b|\w*\d\w*", "", self.model_said)


def make_in_turn(
    orders: Sequence[Order], collector: VideoCollector, make: Callable[[Order], ModelFault | None]
) -> None:
    last_cause = None
    failed_scenes: set[str] = set()
    for position, order in enumerate(orders):
        fault = make(order)
        if fault is None:
            last_cause = None
            continue
        _record(fault, order, collector)
        if fault.cause(order) != last_cause:
            last_cause, failed_scenes = fault.cause(order), set()
        failed_scenes.add(order.task.scene)
        if len(failed_scenes) >= _SCENES_FAILING_ALIKE:
            reason = f"Not tried, since {len(failed_scenes)} scenes in a row failed in the same way."
            for untried in orders[position + 1 :]:
                collector.give_up(untried, f"{reason} {fault.message}")
            return


def _record(fault: ModelFault, order: Order, collector: VideoCollector) -> None:
    sentences = [fault.message, collector.set_aside(order)]
    log = collector.folder.log_path(order.id)
    if log.exists():
        sentences.append(f"See {log}")
    collector.fail(order, " ".join(sentences))
