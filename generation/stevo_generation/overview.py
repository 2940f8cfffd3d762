"""What the command says about a folder, before and after it works on it."""

import math
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from generation.stevo_generation.lengths import short_videos
from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.plan import Action, GenerationPlan
from generation.stevo_generation.progress import ProgressLines
from generation.stevo_generation.runners.providers import Omni
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.text import some


def _to_buy(plan: GenerationPlan) -> list[Order]:
    steps = [Action.GENERATE]
    if plan.options.overwrite:
        steps.append(Action.REPLACE)
    if plan.options.send_again:
        steps.append(Action.UNCONFIRMED)
    return plan.with_step(*steps)


def describe(plan: GenerationPlan, progress: ProgressLines, *, in_full: bool) -> None:
    model = plan.folder.model
    counts = [f"{len(orders)} {step.value}" for step in Action if (orders := plan.with_step(step))]
    price = ""
    if isinstance(model, ApiModel) and (count := len(_to_buy(plan))):
        price = " Price unknown." if model.price is None else f" About ${count * model.price:,.2f}."
    progress.say(f"{model.name} -> {plan.folder.path}: {', '.join(counts)}.{price}")
    for notice in plan.notices:
        progress.say(f"Note: {notice}")
    if not in_full:
        return
    for order in plan.orders:
        if plan.steps[order.id] is not Action.KEEP:
            pose = f" ({order.pose}: {order.pose.frames} frames)" if order.pose else ""
            progress.say(f"{plan.steps[order.id].value} {order.id}{pose}", indent=2)


def note_daily_limit(plans: Sequence[GenerationPlan], progress: ProgressLines, *, always: bool) -> None:
    by_omni = [plan for plan in plans if getattr(plan.folder.model, "provider", None) == "google_omni"]
    count = sum(len(_to_buy(plan)) for plan in by_omni)
    days = math.ceil(count / Omni.VIDEOS_A_DAY)
    if days > 1:
        progress.say(
            f"Note: {Omni.daily_limit} On Tier 1 these {count} take {days} days. "
            "Run the same command each day."
        )
    elif always and count:
        progress.say(f"Note: {Omni.daily_limit} On Tier 1 these fit in one.")


def conclude(
    plan: GenerationPlan, failures: Mapping[str, str], tasks_root: Path, progress: ProgressLines
) -> None:
    path, total = plan.folder.path, len(plan.orders)
    if short := short_videos(plan):
        progress.say(
            f"{path.name}: {len(short)} of {total} videos are SHORT, and may end before the reveal: "
            f"{some(short)}. They are in the map. To have one made again, delete it and run again."
        )
    if not failures:
        command = ["pytest", f"--stevo-outputs={path}"]
        if tasks_root != DEFAULT_TASKS:
            command.append(f"--stevo-tasks={tasks_root}")
        if plan.options.sample:
            command.append(f"--stevo-sample={plan.options.sample}")
        progress.say(f"{path.name}: {total} of {total} videos are ready. To judge them:")
        progress.say(shlex.join(command), indent=2)
        return
    progress.say(f"{path.name}: {len(failures)} of {total} videos FAILED.")
    for reason in dict.fromkeys(failures.values()):
        ids = [order_id for order_id, why in failures.items() if why == reason]
        progress.say(f"{', '.join(ids)}: {reason}", indent=2)
