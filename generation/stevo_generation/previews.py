"""What can be shown or written without running a model."""

from collections.abc import Sequence
from pathlib import Path

from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.plan import Plan, Step
from generation.stevo_generation.progress import Progress
from stevo_plugin.errors import SetupError
from stevo_plugin.storage import json_bytes, write_bytes


def to_buy(plan: Plan) -> list[Order]:
    steps = [Step.GENERATE]
    steps += [Step.REPLACE] if plan.options.overwrite else []
    steps += [Step.UNCONFIRMED] if plan.options.send_again else []
    return plan.with_step(*steps)


def describe(plan: Plan, progress: Progress, *, in_full: bool) -> None:
    model = plan.folder.model
    counts = [f"{len(orders)} {step.value}" for step in Step if (orders := plan.with_step(step))]
    price = ""
    if isinstance(model, ApiModel) and (count := len(to_buy(plan))):
        price = " Price unknown." if model.price is None else f" About ${count * model.price:,.2f}."
    progress.say(f"{model.name} -> {plan.folder.path}: {', '.join(counts)}.{price}")
    for notice in plan.notices:
        progress.say(f"Note: {notice}")
    for order in plan.orders if in_full else ():
        if plan.steps[order.id] is not Step.KEEP:
            pose = f" ({order.pose}: {order.pose.frames} frames)" if order.pose else ""
            progress.say(f"{plan.steps[order.id].value} {order.id}{pose}", indent=2)


def export(orders: Sequence[Order], path: Path) -> None:
    """The flat list, for a runner of the user's own."""
    rows = [
        {
            "id": order.id,
            "prompt": order.recipe.full_prompt,
            "image": str(order.task.frame) if order.task.frame else None,
            "pose": order.recipe.pose,
            "num_frames": order.pose.frames if order.pose else None,
        }
        for order in orders
    ]
    if path.suffix.lower() == ".jsonl":
        write_bytes(path, b"".join(json_bytes(row, indent=None) for row in rows))
    elif path.suffix.lower() == ".json":
        write_bytes(path, json_bytes(rows))
    else:
        raise SetupError(f"--export writes JSON or JSON Lines. End {path} in .json or .jsonl.")
