"""What the fork server of `forks.py` imports once for all its children."""

import gc
from importlib import import_module, metadata

from tests.support.installed import remembered_distributions

gc.disable()
for name in (
    "google.genai.interactions",
    "openai.resources.videos",
    "httpcore2",
    "anyio._backends._asyncio",
    "filelock",
    "pdb",
    "unittest",
    "xdist.dsession",
    "stevo_plugin.harness.activation",
    "stevo_plugin.judges.gemini",
    "stevo_plugin.video.check",
    "tests.generation.project",
):
    import_module(name)

metadata.distributions = remembered_distributions
for each in metadata.distributions():
    if each.entry_points.select(group="pytest11"):
        _ = each.files, each.metadata
gc.freeze()
