"""The pytest11 entry point. It declares the options, and loads the rest only when asked to judge."""

import gc
from typing import Literal

import pytest

from stevo_plugin.options import OPTIONS, REPEATABLE


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stevo", "STEVO-Bench")
    for name, placeholder, purpose in OPTIONS:
        key = f"stevo_{name}".replace("-", "_")
        if placeholder is None:
            group.addoption(f"--stevo-{name}", action="store_true", help=purpose)
            parser.addini(key, purpose, type="bool")
        else:
            action = "append" if name in REPEATABLE else "store"
            group.addoption(f"--stevo-{name}", action=action, metavar=placeholder, help=purpose)
            kind: Literal["linelist", "string"] = "linelist" if name in REPEATABLE else "string"
            parser.addini(key, purpose, type=kind)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help or config.option.version:
        return
    if config.option.stevo_outputs or config.getini("stevo_outputs"):
        from stevo_plugin.harness._compat import spare_assertion_rewriting

        spare_assertion_rewriting(config)
        _collect_garbage_less_often(config)
        from stevo_plugin.harness.activation import activate

        activate(config)
    elif config.option.stevo_min or config.option.stevo_baseline or config.option.stevo_margin:
        # Otherwise the project's own tests would run, and their exit 0 would look like a passed gate.
        raise pytest.UsageError("A gate needs videos to judge: add --stevo-outputs=DIR.")


def _collect_garbage_less_often(config: pytest.Config) -> None:
    """Imports and collection make many objects that last, and searching them slows a worker's start."""
    earlier = gc.get_threshold()
    gc.set_threshold(max(earlier[0], 20_000), *earlier[1:])
    config.add_cleanup(lambda: gc.set_threshold(*earlier))
