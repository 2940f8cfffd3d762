"""`stevo generate`: run a world model on the tasks."""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

# A `generation` package of the user's own, on PYTHONPATH or installed, would hide ours.
if "generation" not in sys.modules and (
    _ours := PathFinder.find_spec("generation", [str(Path(__file__).parents[2])])
):
    _ours.submodule_search_locations = list(_ours.submodule_search_locations or ())
    sys.modules["generation"] = module_from_spec(_ours)

from generation.stevo_generation.arguments import add_arguments
from generation.stevo_generation.command import run
from generation.stevo_generation.pipeline import generate

__all__ = ["add_arguments", "generate", "run"]
