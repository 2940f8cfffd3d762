"""What a model that is a Python function is asked for."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from generation.stevo_generation.lengths import frames_ordered
from generation.stevo_generation.models import FunctionModel, Model
from generation.stevo_generation.orders import Order, task_content


@dataclass(frozen=True)
class VideoRequest:
    id: str
    prompt: str
    image: Path | None
    """The initial frame."""
    pose: str | None
    """For a camera model, such as `s-3, right-30, left-30`."""
    num_frames: int | None
    """The pose's length, or else the one that was set. None leaves it to the model."""
    seed: int
    checkpoint: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    cameras: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    """The pose as camera-to-world matrices, frames x 4 x 4, in OpenCV's axes."""
    task: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The task file's content, with any keys of your own."""


ModelFunction = Callable[[VideoRequest], object]


def request_for(order: Order, model: Model) -> VideoRequest:
    return VideoRequest(
        id=order.id,
        prompt=order.recipe.full_prompt,
        image=order.task.frame,
        pose=order.recipe.pose,
        num_frames=frames_ordered(order, model),
        seed=order.recipe.seed or 0,
        checkpoint=model.checkpoint,
        settings=deepcopy(model.settings) if isinstance(model, FunctionModel) else {},
        cameras=order.cameras(),
        task=task_content(order.task),
    )
