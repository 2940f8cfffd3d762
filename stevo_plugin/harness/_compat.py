"""Every use of a name that pytest, xdist or execnet keep private, each with its reason.

Where a version lacks one, the run is refused in plain words. One that only saves time is done without.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest


def _private(owner: Any, path: str, purpose: str, package: str = "pytest") -> Any:
    """`owner` is an object, or a module's name."""
    try:
        found = import_module(owner) if isinstance(owner, str) else owner
        for name in path.split("."):
            found = getattr(found, name)
    except (ImportError, AttributeError):
        from importlib.metadata import version

        raise pytest.UsageError(
            f"pytest-stevo cannot {purpose} under {package} {version(package)}, which lacks {path}. "
            f"Upgrade pytest-stevo, or install a version of {package} that it supports."
        ) from None
    return found


def spare_assertion_rewriting(config: pytest.Config) -> None:
    """pytest would rewrite our whole package, which has no use for it, and ignore its compiled files."""
    hook = getattr(config.pluginmanager, "rewrite_hook", None)
    getattr(hook, "_must_rewrite", set()).discard("stevo_plugin")


def spare_traceback(item: pytest.Item) -> None:
    """A failed verdict shows no traceback, and sifting one for each is most of a repeated run's time."""
    vars(item)["_traceback_filter"] = lambda excinfo: excinfo.traceback[-1:]


def config_file_for(folder: Path) -> Path | None:
    """The file that pytest would have taken its settings from, had it started its search here."""
    locate = _private("_pytest.config.findpaths", "locate_config", "find this folder's configuration")
    found: Path | None = locate(folder, [folder])[1]
    return found


def ignore_new_first(config: pytest.Config) -> None:
    """--nf sorts by the date of each item's file, and an installed copy's items have none."""
    if plugin := config.pluginmanager.get_plugin("nfplugin"):
        plugin.active = False


def hide_short_summary(reporter: pytest.TerminalReporter) -> None:
    """The reporter has copied -r by now, so the option itself no longer counts."""
    reporter.reportchars = ""


def report_writers(config: pytest.Config) -> list[Any]:
    """The plugins that write the JUnit and JSON reports. The hook would reach the terminal and --lf too."""
    plugins = config.pluginmanager.get_plugins()
    return [plugin for plugin in plugins if type(plugin).__name__ in ("LogXML", "JSONReport")]


def add_junit_properties(config: pytest.Config, properties: dict[str, object]) -> None:
    """The public way is a fixture, and the figures are known only after the last test."""
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":
            add = _private(plugin, "add_global_property", "put the scores in the JUnit report")
            for name, value in properties.items():
                add(name, value)


def is_set_by_user(config: pytest.Config, ini_key: str) -> bool:
    """`getini` cannot tell a default from a choice."""
    return ini_key in _private(config, "_inicfg", f"tell whether {ini_key} is set")


class LoadedModule(pytest.Module):
    """A module that is not imported from its path, where an installed copy has no file."""

    @staticmethod
    def require_support(config: pytest.Config) -> None:
        """Call it before collection, during which an error would pass for a broken test file."""
        _private(pytest.Module, "_getobj", "collect the benchmark")
        for name in ("_getconftestmodules", "_dirpath2confmods"):
            _private(config.pluginmanager, name, "collect the benchmark")

    def use(self, module: ModuleType, beside: Path) -> None:
        """`beside` is the folder whose conftest.py files apply to it."""
        self._module, manager = module, self.config.pluginmanager
        # Where no such file exists, pytest takes the path for a folder when it looks for conftest hooks.
        manager._dirpath2confmods[self.path] = list(manager._getconftestmodules(beside))

    def _getobj(self) -> ModuleType:
        return self._module


def yield_to_overrides(session: pytest.Session, name: str, is_ours: Callable[[Any], bool]) -> None:
    """Our fixtures are registered late, and would otherwise win over those in a user's plugin module."""
    by_name = _private(session, "_fixturemanager._arg2node2fixturedefs", "let a plugin override a fixture")
    definitions = by_name.get(name, {}).get(session, [])
    definitions.sort(key=lambda definition: is_ours(definition.func))  # the first wins


def will_run(item: pytest.Item) -> bool:
    """Judging runs ahead of the items, and must not pay for one that its marks will skip."""
    skip, xfail = (
        _private("_pytest.skipping", name, "tell which items are skipped")
        for name in ("evaluate_skip_marks", "evaluate_xfail_marks")
    )
    try:
        expected_failure = xfail(item)
        return skip(item) is None and (expected_failure is None or expected_failure.run)
    except pytest.fail.Exception:  # a broken condition, which pytest reports as that item's error
        return False


def fixture_definitions(item: pytest.Item) -> dict[str, pytest.FixtureDef[Any]]:
    """The definition that wins, for each fixture that the item uses."""
    found = _private(item, "_fixtureinfo.name2fixturedefs", "check the ensemble fixtures")
    return {name: definitions[-1] for name, definitions in found.items()}


@contextmanager
def early_fixtures(item: pytest.Item) -> Iterator[Callable[[str], Any]]:
    """Gives what sets up a session's fixture as `item` will see it, before any item runs."""
    purpose = "set up the ensemble fixtures early"
    stack, reset = (
        _private(item.session, "_setupstate.stack", purpose),
        _private(item, "_initrequest", purpose),
    )
    value_of = _private(item, "_request.getfixturevalue", purpose)
    _private(item.session, "_setupstate.setup", purpose)(item.session)
    stack[item] = ([], None)  # only an item that is being set up may ask for fixtures
    try:
        yield value_of
    finally:
        del stack[item]
        reset()


def serialize_writes(gateway: Any) -> None:
    """execnet does not lock its socket, and the judging's messages come from other threads than xdist's."""
    lock, send = threading.RLock(), _private(gateway, "_send", "share xdist's connection", "execnet")

    def locked_send(*arguments: Any, **keywords: Any) -> None:
        with lock:
            send(*arguments, **keywords)

    gateway._send = locked_send
