"""What the fork server of `forks.py` imports once for all its children."""

import gc
import inspect
from importlib import import_module, metadata

from tests.support.installed import remembered_distributions
from tests.support.measurements import spare_repeated_work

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
    "stevo_plugin.harness.process_roles",
    "stevo_plugin.judges.gemini",
    "stevo_plugin.video.check",
    "stevo_plugin.video.panes",
    "stevo_plugin.voting.lookahead",
    "stevo_plugin.voting.batch_driver",
    "stevo_plugin.gate.decision",
    "stevo_plugin.refusals.gate",
    "stevo_plugin.reporting.gate_markdown",
    "stevo_plugin.benchmark.same_pictures",
    "stevo_plugin.judges.screen",
    "rich.table",
    "psutil",
    "tests.generation.project",
):
    import_module(name)

# As in pytester's own runs: five full collections at the end would be most of a child's time.
import_module("_pytest.unraisableexception").gc_collect_harder = lambda *iterations: None
spare_repeated_work(setattr)
metadata.distributions = remembered_distributions
for each in metadata.distributions():
    if each.entry_points.select(group="pytest11"):
        _ = each.files, each.metadata
# The first traceback of a process looks up the file of every module.
inspect.getmodule(inspect.currentframe())
gc.freeze()
