"""The pytest11 entry point. It declares the options, and loads the rest only when asked to judge."""

from typing import Literal

import pytest

# Name, the value's placeholder (None for a switch), and help. Each is also an ini key.
OPTIONS = (
    ("outputs", "DIR", "judge the videos in this folder; repeat it for several seeds of one model"),
    ("tasks", "DIR", "the task folders (default: benchmark/tasks, downloaded when absent)"),
    ("run-dir", "DIR", "results go to DIR/<run name> (default: runs)"),
    ("run-name", "NAME", "the run folder's name (default: the map's stem)"),
    ("protocol", "NAME", "paper (default) or physics"),
    ("criteria", "LIST", "for example control,state (default: all of the protocol's)"),
    ("pattern", "GLOB", "only the ids that match"),
    ("exclude-baseline", None, "leave out the ids that end in _00"),
    ("shard", "I/N", "judge part I of N, counted from 1"),
    ("camera", "MODE", "whether the model is camera-controlled: auto (default), on or off"),
    ("download-urls", None, "download the map's http(s) entries"),
    ("judge", "PROVIDER:MODEL", "gemini:, vertex:, openai:, anthropic: or screen; repeat it for a panel"),
    ("criterion-judge", "CRITERION=JUDGE", "another judge for one criterion; repeatable"),
    ("ensemble-size", "N", "votes a judge (default: 3)"),
    ("ensemble-mode", "MODE", "majority, unanimous or unanimous_true (default: by criterion)"),
    ("all-votes", None, "cast every vote, even when the verdict is settled"),
    ("fps", "RATE", "frames a second that the judge sees"),
    ("resolution", "LEVEL", "the detail that the judge sees"),
    ("thinking", "LEVEL", "the judge's thinking level"),
    ("tier", "TIER", "flex: half the price, and slower"),
    ("rubrics", "DIR", "your own prompt templates"),
    ("cache-dir", "DIR", "the vote store (default: <run dir>/.votes)"),
    ("overwrite", None, "vote afresh"),
    ("offline", None, "use stored votes only"),
    ("concurrency", "N", "calls in flight, for the whole run (default: 64)"),
    ("rpm", "N", "calls a minute, for the whole run"),
    ("attempts", "N", "tries for a call that meets a passing fault (default: 10)"),
    ("timeout", "SECONDS", "the longest wait for one call"),
    ("estimate", None, "print the calls and the cost, and exit"),
    ("budget", "USD", "stop before passing this cost"),
    ("prices", "FILE", "your own prices"),
    ("allow-failures", None, "exit 0 when everything was judged, whatever the verdicts"),
    ("min", "METRIC=RATE", "gate: a floor on a rate, or on METRIC@CATEGORY; repeatable"),
    ("baseline", "RUN", "gate: fail on a significant drop against this run; repeat it for several seeds"),
    ("gate-metrics", "LIST", "what the baseline gate tests (default: task_success,state_progress)"),
    ("margin", "METRIC=RATE", "gate: pass only when the drop is shown to be smaller than this; repeatable"),
    ("allow-missing", "N", "tasks without a verdict that a gate tolerates (default: 0)"),
    ("allow-protocol-change", None, "gate: accept a baseline that was judged differently, and record that"),
)
REPEATABLE = ("outputs", "judge", "criterion-judge", "min", "baseline", "margin")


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
        _spare_assertion_rewriting(config)
        from stevo_plugin.harness.wiring import activate

        activate(config)
    elif config.option.stevo_min or config.option.stevo_baseline or config.option.stevo_margin:
        # Otherwise the project's own tests would run, and their exit 0 would look like a passed gate.
        raise pytest.UsageError("A gate needs videos to judge: add --stevo-outputs=DIR.")


def _spare_assertion_rewriting(config: pytest.Config) -> None:
    """pytest would rewrite our whole package, which has no use for it, and ignore its compiled files."""
    getattr(config.pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("stevo_plugin")
