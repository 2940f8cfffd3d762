"""The published `python -m eval.eval_cli`, with the flags of both of the reference's versions."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from stevo_plugin.argument_parser import ReferenceParser
from stevo_plugin.cli.main import exit_code_of
from stevo_plugin.cli.pytest_process import run_pytest
from stevo_plugin.criteria.criterion import MODES
from stevo_plugin.errors import ExitCode
from stevo_plugin.evaluation.job import Job, load_job
from stevo_plugin.evaluation.labelling import open_for_labelling
from stevo_plugin.evaluation.settings import read_settings
from stevo_plugin.judges import DEFAULT_JUDGE
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.text import printable

_PROVIDER, _, _MODEL = DEFAULT_JUDGE.partition(":")
_MODEL_FLAGS = {
    "control": "control_judge_model",
    "artifact": "quality_judge_model",
    "coherence": "quality_judge_model",
    "state": "se_judge_model",
    "physics": "physics_judge_model",
}


def _parser() -> argparse.ArgumentParser:
    parser = ReferenceParser(
        prog="python -m eval.eval_cli",
        description="Judge a folder of videos.",
        epilog="--stevo-reference=DIR judges with the prompts in a checkout of the authors' repository.",
    )
    add = parser.add_argument
    add("--outputs", type=Path, required=True, help="the videos and their map")
    add("--task_root", type=Path, default=Path("benchmark/tasks"))
    add("--run_dir", type=Path, default=Path("runs"))
    add("--workers", type=int, default=8, help="calls in flight, for each member of the ensemble")
    add("--pattern", help="only the ids that match this glob")
    add("--exclude_baseline", action="store_true")
    add("--overwrite", action="store_true")
    add("--download_urls", action="store_true")
    add("--init", action="store_true", help="open the run for labelling, and judge nothing")
    add("--ensemble_size", type=int, default=1)
    add("--ensemble_mode", choices=MODES, default="majority")
    for criterion in _MODEL_FLAGS:
        add(f"--{criterion}", action="store_true", help=f"judge {criterion} (with no such flag: everything)")
    for flag in dict.fromkeys(_MODEL_FLAGS.values()):
        add(f"--{flag}", help=f"default: {_MODEL}")
    add("--vlm_provider", help=f"gemini, vertex, openai or anthropic (default: {_PROVIDER})")
    add("--judge_vlm_provider", help="accepted and ignored, as in the reference")
    add("--judge_vlm_model", help="accepted and ignored, as in the reference")
    return parser


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Our own flag is read first, so that prefixes such as --r and --st still name the reference's."""
    ours = ReferenceParser(prog="python -m eval.eval_cli", add_help=False, allow_abbrev=False)
    ours.add_argument("--stevo-reference", "--reference", dest="reference", type=Path, metavar="DIR")
    args, rest = ours.parse_known_args(argv)
    return _parser().parse_args(rest, args)


def _protocol(args: argparse.Namespace) -> str | None:
    if args.physics or args.physics_judge_model or args.vlm_provider:
        return "physics"
    if args.artifact or args.coherence:
        return None
    if not args.run_dir.is_dir():
        return None
    folder = _job(args).targets[0].folder
    return load_run(folder, check=False).protocol_name if (folder / SUMMARY).exists() else None


def _job(args: argparse.Namespace, **more: object) -> Job:
    given = {"outputs": args.outputs, "tasks": args.task_root, "run-dir": args.run_dir}
    return load_job(read_settings(given | {name.replace("_", "-"): value for name, value in more.items()}))


def pytest_arguments(args: argparse.Namespace, protocol: str | None) -> list[str]:
    size = max(1, args.ensemble_size)
    options = {
        "outputs": args.outputs,
        "tasks": args.task_root,
        "run-dir": args.run_dir,
        "protocol": protocol,
        "reference": args.reference,
        "criteria": ",".join(name for name in _MODEL_FLAGS if getattr(args, name)),
        "pattern": args.pattern,
        "ensemble-size": size,
        "ensemble-mode": args.ensemble_mode,
        "concurrency": max(1, args.workers) * size,
        "judge": args.vlm_provider and f"{args.vlm_provider}:{_MODEL}",
    }
    switches = {
        "allow-failures": True,
        "exclude-baseline": args.exclude_baseline,
        "overwrite": args.overwrite,
        "download-urls": args.download_urls,
    }
    models = {criterion: getattr(args, flag) for criterion, flag in _MODEL_FLAGS.items()}
    provider = args.vlm_provider or _PROVIDER
    return [
        "--maxfail=0",  # a project's own `addopts = -x` would stop at the first "no"
        *(f"--stevo-{name}={value}" for name, value in options.items() if value),
        *(f"--stevo-{name}" for name, on in switches.items() if on),
        *(f"--stevo-criterion-judge={name}={provider}:{model}" for name, model in models.items() if model),
    ]


def _run(args: argparse.Namespace) -> int:
    protocol = _protocol(args)
    if not args.init:
        return run_pytest(pytest_arguments(args, protocol))
    selection = {name: getattr(args, name) for name in ("pattern", "exclude_baseline", "download_urls")}
    job = _job(args, protocol=protocol, **selection)
    opened, problems = open_for_labelling(job)
    for problem in problems:
        print(printable(problem), file=sys.stderr)
    print(f"{opened} videos are ready to label: stevo review {job.targets[0].folder}")
    return ExitCode.INCOMPLETE if problems else ExitCode.OK


def main(argv: Sequence[str] | None = None) -> int:
    args = parse_arguments(argv)
    return exit_code_of(lambda: _run(args))


if __name__ == "__main__":
    sys.exit(main())
