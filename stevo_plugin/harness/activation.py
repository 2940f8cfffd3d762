"""Checks the command line, loads the job and registers the plugins that this process needs."""

import pickle
from collections.abc import Generator, Mapping
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.job import Job, load_job
from stevo_plugin.evaluation.session import Session, load_gate, partial_gate
from stevo_plugin.evaluation.settings import Settings, read_settings
from stevo_plugin.harness._compat import config_file_for, ignore_new_first
from stevo_plugin.harness.collection import Collection
from stevo_plugin.harness.controller import Controller
from stevo_plugin.harness.fixtures import ensemble_fixtures
from stevo_plugin.harness.process_roles import SingleProcess, XdistController, XdistWorker
from stevo_plugin.harness.worker import as_usage_errors
from stevo_plugin.interrupts import sigterm_as_interrupt
from stevo_plugin.options import OPTIONS, flag_of, given_twice, ini_key_of
from stevo_plugin.spelling import Spelling
from stevo_plugin.user_files import local_path


def activate(config: pytest.Config) -> None:
    _ignore_unfitting_options(config)
    if handed_down := getattr(config, "workerinput", {}).get("stevo"):
        job = pickle.loads(handed_down["job"])
        remote = XdistWorker(job, handed_down["channel"])
        _register(config, remote, remote.worker, Interrupts(config))
        _offer_items(config, job)
        return
    from_command_line = _command_line_values(config)
    from_ini = _ini_values(config, replaced=from_command_line)
    spelling = Spelling({name: ini_key_of(name) for name in from_ini})
    with as_usage_errors(spelling):
        _refuse_moved_rootdir(config)
        _refuse_dropped_values(config)
        given = _beside_ini_file(config, from_ini) | from_command_line
        settings = read_settings(given, config.invocation_params.dir, spelling)
        if gate := load_gate(settings):
            _refuse_partial_gate(config)
        distributed = _settle_distribution(config, settings)
        job = load_job(settings)
        session = Session(job, gate)
    controller = Controller(config, job, session)
    _register(config, controller, controller.terminal)
    if distributed:
        _register(config, XdistController(job, controller), Interrupts(config))
    else:
        single = SingleProcess(job, controller)
        _register(config, single, single.worker, Interrupts(config))
        _offer_items(config, job)


def _command_line_values(config: pytest.Config) -> dict[str, Any]:
    values = {name: config.getoption(flag_of(name)) for name in OPTIONS}
    return {name: value for name, value in values.items() if value not in (None, False)}


def _ini_values(config: pytest.Config, *, replaced: Mapping[str, Any]) -> dict[str, Any]:
    """An option on the command line replaces its ini key."""
    values = {name: config.getini(ini_key_of(name)) for name in OPTIONS if name not in replaced}
    return {name: value for name, value in values.items() if value}


def _beside_ini_file(config: pytest.Config, values: Mapping[str, Any]) -> dict[str, Any]:
    """A path in the ini file is relative to that file."""
    located = dict(values)
    for name, value in values.items():
        if OPTIONS[name].kind == "path" and config.inipath:
            texts = value if isinstance(value, list) else [value]
            located[name] = [
                config.inipath.parent / local_path(text.strip(), flag_of(name)) for text in texts
            ]
    return located


def _refuse_dropped_values(config: pytest.Config) -> None:
    """argparse keeps only the last. The command line may still replace what `addopts` gives."""
    arguments = list(map(str, config.invocation_params.args))
    for name, option in OPTIONS.items():
        if option.repeatable or option.kind == "switch":
            continue
        flag = flag_of(name)
        values = [each.partition("=")[2] for each in arguments if each.startswith(f"{flag}=")]
        values += [value for each, value in pairwise(arguments) if each == flag]
        if len(set(values)) > 1:
            raise SetupError(given_twice(flag, values))


def _refuse_partial_gate(config: pytest.Config) -> None:
    stepwise = any(config.getoption(name, False) for name in ("stepwise", "stepwise_skip", "stepwise_reset"))
    used = {
        "-x or --maxfail": config.option.maxfail,
        "--lf": config.getoption("lf", False),
        "--stepwise": stepwise,
    }
    for option, is_given in used.items():
        if is_given:
            raise partial_gate(option)


def _ignore_unfitting_options(config: pytest.Config) -> None:
    """A project may have these in its `addopts`, for its own tests."""
    # pytest-forked would run each item in a child, which has none of look-ahead's threads and would hang.
    config.option.forked = False
    ignore_new_first(config)


def _offer_items(config: pytest.Config, job: Job) -> None:
    config.pluginmanager.register(ensemble_fixtures(job.settings))
    _register(config, Collection(job))


def _register(config: pytest.Config, *plugins: object) -> None:
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"stevo-{type(plugin).__name__.lower()}")


def _settle_distribution(config: pytest.Config, settings: Settings) -> bool:
    """Whether xdist will start workers. An estimate needs none."""
    if config.option.setuponly or config.option.setupplan:
        raise SetupError(
            "--setup-only and --setup-plan cannot be used with --stevo-outputs. Try --stevo-estimate."
        )
    dist = config.getoption("dist", "no")
    if dist == "each":
        raise SetupError("--dist=each would judge every item on every worker. Use -n or --dist=load.")
    if settings.estimate:
        config.option.dist = dist = "no"
    return dist != "no" and bool(config.option.tx) and not config.option.collectonly


def _refuse_moved_rootdir(config: pytest.Config) -> None:
    """pytest picks its rootdir before it knows our options, so it takes a separate value for a test path."""
    arguments, here = config.invocation_params.args, config.invocation_params.dir
    spaced = [
        f"{option}={value}"
        for option, value in pairwise(arguments)
        if option.startswith("--stevo-") and "=" not in option and _is_path(here / value)
    ]
    if not spaced or config.option.inifilename or config.option.rootdir:
        return
    own_config = config_file_for(here)
    hides_conftest = (here / "conftest.py").exists() and not here.is_relative_to(config.rootpath)
    if hides_conftest or (own_config is not None and own_config != config.inipath):
        raise SetupError(
            f"pytest took an option's value for a test path and moved its rootdir to {config.rootpath}, "
            "which hides this folder's configuration or conftest.py. "
            f"Write it with an equals sign: {' '.join(spaced)}"
        )


def _is_path(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


class Interrupts:
    """Turns SIGTERM into an interrupt, so that a cancelled CI job keeps its summary and leaves no upload."""

    def __init__(self, config: pytest.Config) -> None:
        held = ExitStack()
        self._handler = held.enter_context(sigterm_as_interrupt())
        config.add_cleanup(held.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self) -> None:
        self._handler.disarm()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._handler.disarm()
        return (yield)
