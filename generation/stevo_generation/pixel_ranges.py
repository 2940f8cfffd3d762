"""The range of a function's floats belongs to the model: one dark video shows it for all the pale ones."""

from generation.stevo_generation.models import FunctionModel
from generation.stevo_generation.orders import Order, orders_for
from generation.stevo_generation.plan import GenerationPlan
from generation.stevo_generation.records import PixelRange
from stevo_plugin.benchmark.task import load_tasks


def signed_example(plan: GenerationPlan) -> Order | None:
    """An order whose video in this folder had floats well below 0."""
    signed_ids = _ids_read_as(plan, "minus_1_to_1")
    if not signed_ids or plan.options.tasks_root is None:
        return None
    tasks = list(load_tasks(plan.options.tasks_root).values())
    return next(iter(orders_for(plan.folder.model, tasks, plan.folder.seed, only=signed_ids)), None)


def misread_ids(plan: GenerationPlan) -> set[str]:
    """The videos that were taken to run from 0 to 1, where another has since shown -1 to 1."""
    if not _ids_read_as(plan, "minus_1_to_1"):
        return set()
    # A record with no range is from a release that always assumed 0 to 1.
    return _ids_read_as(plan, "assumed_0_to_1") | _ids_read_as(plan, None)


def _ids_read_as(plan: GenerationPlan, pixel_range: PixelRange | None) -> set[str]:
    """Among the videos of this model's settings, without those that an overwrite has yet to replace."""
    if not isinstance(plan.folder.model, FunctionModel):
        return set()
    settings = plan.orders[0].recipe.settings
    ids = set()
    for record in plan.folder.known.copy().values():
        video = record.video
        is_this_models = video and video.recipe and video.recipe.settings == settings
        if video and is_this_models and video.pixel_range == pixel_range and plan.is_current(record):
            ids.add(record.id)
    return ids
