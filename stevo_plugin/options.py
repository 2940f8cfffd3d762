"""The options, each declared once: as a pytest flag, an ini key, a command's flag and a keyword.

A declaration gives the keyword's type and an `Option`. `option_values.py` checks what is given, and
`Settings` receives the result under the same name. Every pytest run imports this file, so it stays light.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, TypedDict, get_args, get_origin

if TYPE_CHECKING:
    from stevo_plugin.judges import Judge
    from stevo_plugin.voting import Ensemble

    Judges = str | Judge | Ensemble | Sequence[str | Judge]

AnyPath = str | PathLike[str]
Names = str | Sequence[str] | set[str]
Rates = str | Sequence[str] | Mapping[str, float | str]

NumberKind = Literal["count", "whole", "positive", "amount"]
"""A whole number from 1 up, one from 0 up, a number above 0, and one from 0 up."""


class Option(NamedTuple):
    kind: Literal["switch", "text", "choice", "list", "path", "shard"] | NumberKind
    placeholder: str
    purpose: str
    default: object = None
    repeatable: bool = False
    choices: tuple[str, ...] = ()
    """Taken from the keyword's type."""

    @property
    def help(self) -> str:
        return self.purpose if self.default is None else f"{self.purpose} (default: {self.default})"


def _switch(purpose: str) -> Option:
    return Option("switch", "", purpose)


class _OutputsOption(TypedDict):
    """Apart from the others, since `evaluate` takes it by position."""

    outputs: Annotated[
        AnyPath | Sequence[AnyPath],
        Option("path", "DIR", "judge the videos in this folder; repeat it for seeds", repeatable=True),
    ]


class TaskOptions(TypedDict, total=False):
    """The tasks, and what is asked about them."""

    tasks: Annotated[
        AnyPath | None,
        Option("path", "DIR", "the task folders (default: benchmark/tasks, downloaded when absent)"),
    ]
    protocol: Annotated[
        Literal["paper", "physics"] | None, Option("choice", "NAME", "paper (default) or physics")
    ]
    camera: Annotated[
        Literal["auto", "on", "off"] | None,
        Option("choice", "MODE", "whether the model is camera-controlled: auto, on or off", default="auto"),
    ]
    reference: Annotated[
        AnyPath | None,
        Option("path", "DIR", "judge with the prompts in this checkout of the authors' repository"),
    ]
    rubrics: Annotated[AnyPath | None, Option("path", "DIR", "your own prompt templates")]


class JudgeOptions(TypedDict, total=False):
    """Who judges, and what they see."""

    judge: Annotated[
        "Judges | None",
        Option(
            "text",
            "PROVIDER:MODEL",
            "gemini:, vertex:, openai:, anthropic: or screen; repeat it for a panel",
            repeatable=True,
        ),
    ]
    server: Annotated[
        "str | Sequence[str] | None",
        Option("text", "URL", "a server of an openai: judge; repeat it for several", repeatable=True),
    ]
    criterion_judge: Annotated[
        "Mapping[str, Judges] | Sequence[str] | None",
        Option("text", "CRITERION=JUDGE", "another judge for one criterion; repeatable", repeatable=True),
    ]
    ensemble_size: Annotated[int | None, Option("count", "N", "votes a judge", default=3)]
    ensemble_mode: Annotated[
        Literal["majority", "unanimous", "unanimous_true"] | None,
        Option("choice", "MODE", "majority, unanimous or unanimous_true (default: by criterion)"),
    ]
    all_votes: Annotated[bool, _switch("cast every vote, even when the verdict is settled")]
    fps: Annotated[float | None, Option("positive", "RATE", "frames a second that the judge sees")]
    frames: Annotated[
        int | None, Option("count", "N", "how many frames of a video the judge sees, where it is sent frames")
    ]
    resolution: Annotated[str | None, Option("text", "LEVEL", "the detail that the judge sees")]
    thinking: Annotated[str | None, Option("text", "LEVEL", "the judge's thinking level")]
    reply_limit: Annotated[
        int | None, Option("count", "TOKENS", "the most tokens in one reply, thinking included")
    ]
    tier: Annotated[str | None, Option("text", "TIER", "batch or flex: half the price, and slower")]
    timeout: Annotated[float | None, Option("positive", "SECONDS", "the longest wait for one call")]


class LimitOptions(TypedDict, total=False):
    """The pace and the cost of the calls."""

    concurrency: Annotated[int | None, Option("count", "N", "calls in flight, for the whole run", default=64)]
    rpm: Annotated[float | None, Option("positive", "N", "calls a minute, for the whole run")]
    attempts: Annotated[
        int | None, Option("count", "N", "tries for a call that meets a transient fault", default=10)
    ]
    budget: Annotated[float | None, Option("amount", "USD", "stop before passing this cost")]
    prices: Annotated[AnyPath | None, Option("path", "FILE", "your own prices")]


class StoreOptions(TypedDict, total=False):
    """Where the votes are kept."""

    cache_dir: Annotated[AnyPath | None, Option("path", "DIR", "the vote store (default: <run dir>/.votes)")]
    offline: Annotated[bool, _switch("use stored votes only")]


class SelectionOptions(TypedDict, total=False):
    """Which items of an outputs folder are judged."""

    criteria: Annotated[
        Names | None, Option("list", "LIST", "for example control,state (default: all of the protocol's)")
    ]
    extra_criteria: Annotated[
        AnyPath | None, Option("path", "FILE", "your own criteria, judged beside the benchmark's")
    ]
    sample: Annotated[int | None, Option("count", "N", "a fixed, balanced sample of N tasks")]
    pattern: Annotated[str | None, Option("text", "GLOB", "only the ids that match")]
    exclude_baseline: Annotated[bool, _switch("leave out the visible tasks, whose ids end in _00")]
    diagnose: Annotated[bool, _switch("one more call for each failed state item, to say how it failed")]


class RunOptions(TypedDict, total=False):
    """The run folder, and how one command goes."""

    run_dir: Annotated[AnyPath | None, Option("path", "DIR", "results go to DIR/<run name>", default="runs")]
    run_name: Annotated[
        str | None,
        Option("text", "NAME", "the run folder's name (default: the map's stem, else the folder's name)"),
    ]
    shard: Annotated[str | Sequence[int] | None, Option("shard", "I/N", "judge part I of N, counted from 1")]
    download_urls: Annotated[bool, _switch("download the map's http(s) entries")]
    predictions: Annotated[
        AnyPath | None,
        Option("path", "RUN", "hold the videos to the processes that this run's judge predicted"),
    ]
    wait: Annotated[
        float | None,
        Option(
            "amount",
            "SECONDS",
            "with the batch tier, leave after this long and keep the jobs (default: to the end)",
        ),
    ]
    overwrite: Annotated[bool, _switch("vote afresh")]
    estimate: Annotated[bool, _switch("print the calls and the cost, and exit")]
    allow_failures: Annotated[bool, _switch("exit 0 when everything was judged, whatever the verdicts")]


class GateOptions(TypedDict, total=False):
    """The release gate."""

    min: Annotated[
        Rates | None,
        Option(
            "text",
            "METRIC=RATE",
            "gate: a floor on a rate, or on METRIC@CATEGORY; repeatable",
            repeatable=True,
        ),
    ]
    baseline: Annotated[
        AnyPath | Sequence[AnyPath] | None,
        Option("path", "RUN", "gate: the run to compare with; repeat it for seeds", repeatable=True),
    ]
    gate_metrics: Annotated[
        Names | None,
        Option("list", "LIST", "what the baseline gate tests (default: every question, success, the mean)"),
    ]
    margin: Annotated[
        Rates | None,
        Option(
            "text",
            "METRIC=RATE",
            "gate: pass only when the drop is shown to be smaller than this; repeatable",
            repeatable=True,
        ),
    ]
    allow_missing: Annotated[
        int | None, Option("whole", "N", "tasks without a verdict that a gate tolerates", default=0)
    ]
    allow_protocol_change: Annotated[
        bool, _switch("gate: accept a baseline that was judged differently, and record that")
    ]


class Options(
    TaskOptions, SelectionOptions, JudgeOptions, LimitOptions, StoreOptions, RunOptions, GateOptions
):
    """The keywords of `evaluate`."""


def options_in(*groups: type) -> dict[str, Option]:
    """The options that these groups declare, by their names as in `run-dir`."""
    options = {}
    for group in groups:
        for keyword, declaration in group.__annotations__.items():
            keyword_type, option = get_args(declaration)
            if option.kind == "choice":
                [literal] = [each for each in get_args(keyword_type) if get_origin(each) is Literal]
                option = option._replace(choices=get_args(literal))
            options[keyword.replace("_", "-")] = option
    return options


OPTIONS = options_in(_OutputsOption, Options)


def keyword_of(name: str) -> str:
    return name.replace("-", "_")


def flag_of(name: str) -> str:
    return f"--stevo-{name}"


def ini_key_of(name: str) -> str:
    return f"stevo_{keyword_of(name)}"


def given_twice(flag: str, values: Sequence[str]) -> str:
    return (
        f"{flag} is given more than once ({', '.join(values)}), and takes one value. "
        "Give it once, with all that it should cover."
    )
