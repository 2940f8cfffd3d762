"""pytest's options on a command of our own, with and without their `--stevo-` prefix."""

import argparse
from collections.abc import Iterable
from typing import Any

from stevo_plugin.options import ONCE_ONLY, OPTIONS, REPEATABLE

JUDGE_OPTIONS = (
    *("tasks", "camera", "protocol", "criteria", "extra-criteria", "sample", "pattern", "exclude-baseline"),
    *("judge", "criterion-judge", "ensemble-size", "ensemble-mode", "all-votes", "diagnose", "rubrics"),
    *("fps", "frames", "resolution", "thinking", "reply-limit", "tier", "timeout", "prices"),
    *("run-dir", "cache-dir"),
)
"""What is judged, by whom, and where the votes are kept."""
OPTION_HELP = {name: (placeholder, purpose) for name, placeholder, purpose in OPTIONS}


def add_options(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        placeholder, purpose = OPTION_HELP[name]
        flags = (f"--{name}", f"--stevo-{name}")
        if placeholder is None:
            parser.add_argument(*flags, action="store_true", help=purpose)
        else:
            # `read_settings` refuses a second value of an option that takes one.
            action = "append" if name in (*REPEATABLE, *ONCE_ONLY) else "store"
            parser.add_argument(*flags, action=action, metavar=placeholder, help=purpose)


def given_options(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """As `read_settings` takes them."""
    return {name: getattr(args, name.replace("-", "_")) for name in names}
