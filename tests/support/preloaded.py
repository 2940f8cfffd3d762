"""What the fork server of `forks.py` imports once for all its children."""

import gc
import inspect
from importlib import import_module, metadata

import pytest
from _pytest.config import default_plugins

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.judges.prices import Prices
from tests.support.installed import remembered_distributions, spare_search_for_wrapped_fixtures
from tests.support.measurements import spare_repeated_work


def pytest_keyboard_interrupt(self, excinfo):
    """pytest parses the source of every frame for this, and then shows one line."""
    self._keyboardinterrupt_memo = excinfo.getrepr(style="line")


gc.disable()
for name in (
    "google.genai.interactions",
    "openai.resources.videos",
    "httpcore2",
    "anyio._backends._asyncio",
    "filelock",
    "pdb",
    "readline",
    *(f"_pytest.{plugin}" for plugin in default_plugins),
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
pytest.TerminalReporter.pytest_keyboard_interrupt = pytest_keyboard_interrupt
spare_repeated_work(setattr)
spare_search_for_wrapped_fixtures(pytest.MonkeyPatch())
metadata.distributions = remembered_distributions
for each in metadata.distributions():
    if each.entry_points.select(group="pytest11"):
        _ = each.files, each.metadata
for plugin in metadata.entry_points(group="pytest11"):
    plugin.load()
Prices.load()
for criterion in CRITERIA.values():
    Rubrics().digest(criterion)
# The first traceback of a process looks up the file of every module.
inspect.getmodule(inspect.currentframe())
gc.freeze()
