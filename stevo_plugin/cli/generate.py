"""`stevo generate`: run a world model on the tasks."""

from generation.stevo_generation.arguments import add_arguments
from generation.stevo_generation.command import run

__all__ = ["add_arguments", "run"]
