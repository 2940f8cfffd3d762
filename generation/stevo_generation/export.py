"""The flat list of orders, for a runner of the user's own."""

from collections.abc import Sequence
from pathlib import Path

from generation.stevo_generation.orders import Order
from stevo_plugin.errors import SetupError
from stevo_plugin.storage import json_bytes, write_bytes


def export(orders: Sequence[Order], path: Path) -> None:
    rows = [
        {
            "id": order.id,
            "prompt": order.recipe.full_prompt,
            "image": str(order.task.frame) if order.task.frame else None,
            "pose": order.recipe.pose,
            "num_frames": order.pose.frames if order.pose else None,
            **order.path_and_task(),
        }
        for order in orders
    ]
    if path.suffix.lower() == ".jsonl":
        write_bytes(path, b"".join(json_bytes(row, indent=None) for row in rows))
    elif path.suffix.lower() == ".json":
        write_bytes(path, json_bytes(rows))
    else:
        raise SetupError(f"--export writes JSON or JSON Lines. End {path} in .json or .jsonl.")
