"""Checks the command line, loads the job and registers the plugins that this process needs."""

import pickle
from itertools import pairwise
from pathlib import Path

import pytest
from _pytest.config.findpaths import locate_config

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.spec import GateSpec, parse_gate
from stevo_plugin.harness import fixtures
from stevo_plugin.harness.collection import Collection
from stevo_plugin.harness.controller import Controller
from stevo_plugin.harness.interrupts import Interrupts
from stevo_plugin.harness.job import Job, load_job
from stevo_plugin.harness.options import Options, Reader, read_options
from stevo_plugin.harness.roles import Alone, Distributed, Distributing
from stevo_plugin.harness.usage_errors import as_usage_errors
from stevo_plugin.voting.media import Media


def activate(config: pytest.Config) -> None:
    _ignore_unfitting_options(config)
    handed_down = getattr(config, "workerinput", {}).get("stevo")
    if handed_down:
        job = pickle.loads(handed_down["job"])
        remote = Distributed(job, Media(job.options.store), handed_down["channel"])
        _register(config, remote, remote.worker, Interrupts(config))
        _offer_items(config, job)
        return
    with as_usage_errors():
        _refuse_moved_rootdir(config)
        options = read_options(config)
        gate = _read_gate(config, options)
        distributed = _settle_distribution(config, options)
        job = load_job(options)
    media = Media(options.store)
    controller = Controller(config, job, media, gate)
    _register(config, controller, controller.terminal)
    if distributed:
        _register(config, Distributing(job, controller), Interrupts(config))
    else:
        alone = Alone(job, media, controller)
        _register(config, alone, alone.worker, Interrupts(config))
        _offer_items(config, job)


def _ignore_unfitting_options(config: pytest.Config) -> None:
    """A project may have these in its `addopts`, for its own tests."""
    # pytest-forked would run each item in a child, which has none of look-ahead's threads and would hang.
    config.option.forked = False
    # --nf sorts by the date of each item's file, and an installed copy's items name one that is not there.
    if new_first := config.pluginmanager.get_plugin("nfplugin"):
        new_first.active = False


def _offer_items(config: pytest.Config, job: Job) -> None:
    config.stash[fixtures.ROSTER] = fixtures.Roster(job.options)
    config.pluginmanager.register(fixtures)
    _register(config, Collection(job))


def _register(config: pytest.Config, *plugins: object) -> None:
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"stevo-{type(plugin).__name__.lower()}")


def _settle_distribution(config: pytest.Config, options: Options) -> bool:
    """Whether xdist will start workers. An estimate needs none."""
    if config.option.setuponly or config.option.setupplan:
        raise SetupError(
            "--setup-only and --setup-plan cannot be used with --stevo-outputs. Try --stevo-estimate."
        )
    dist = config.getoption("dist", "no")
    if dist == "each":
        raise SetupError("--dist=each would judge every item on every worker. Use -n or --dist=load.")
    if options.estimate:
        config.option.dist = dist = "no"
    return dist != "no" and bool(config.option.tx) and not config.option.collectonly


def _read_gate(config: pytest.Config, options: Options) -> GateSpec | None:
    read = Reader(config)
    gate = parse_gate(
        minimums=read.texts("min"),
        baselines=read.paths("baseline"),
        metrics=read.text("gate-metrics"),
        margins=read.texts("margin"),
        allow_missing=read.whole("allow-missing", 0, least=0),
        allow_protocol_change=read.switch("allow-protocol-change"),
    )
    partial_runs = {
        "-x or --maxfail": config.option.maxfail,
        "--lf": config.getoption("lf", False),
        "--stepwise": any(
            config.getoption(name, False) for name in ("stepwise", "stepwise_skip", "stepwise_reset")
        ),
        "--stevo-shard": options.shard,
    }
    for option, used in partial_runs.items():
        if gate and used:
            raise SetupError(
                f"A gate cannot be used with {option}, which leaves tasks out. Judge without the gate, "
                "then gate the whole run with `stevo summarize`."
            )
    return gate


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
    own_config = locate_config(here, [here])[1]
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
