"""The pytest11 entry point. It declares the options, and loads the rest only when asked to judge."""

import gc

import pytest

from stevo_plugin.options import OPTIONS, flag_of, ini_key_of


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stevo", "STEVO-Bench")
    for name, option in OPTIONS.items():
        flag, key = flag_of(name), ini_key_of(name)
        if option.kind == "switch":
            group.addoption(flag, action="store_true", help=option.help)
            parser.addini(key, option.help, type="bool")
        elif option.repeatable:
            group.addoption(flag, action="append", metavar=option.placeholder, help=option.help)
            parser.addini(key, option.help, type="linelist")
        else:
            group.addoption(flag, metavar=option.placeholder, help=option.help)
            parser.addini(key, option.help)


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
    # For a program that goes on after pytest.main(). Clean-ups run backwards, so these two come after
    # pytest's own closing collections, which then skip what the session has frozen.
    config.add_cleanup(lambda: gc.set_threshold(*earlier))
    config.add_cleanup(gc.unfreeze)
