"""`stevo jobs`: collect a vote store's finished batch jobs, and show or cancel the others."""

import argparse

from stevo_plugin.cli.arguments import add_options, given_options
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.evaluation.settings import read_settings
from stevo_plugin.judges.prices import Prices
from stevo_plugin.reporting.batches import batch_warning_text
from stevo_plugin.text import counted, printable
from stevo_plugin.voting.batch_driver import collect_jobs
from stevo_plugin.voting.batch_jobs import JobLog
from stevo_plugin.voting.batch_planner import BatchOptions
from stevo_plugin.voting.store import VoteStore

_OPTIONS = ("run-dir", "cache-dir", "prices")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--cancel", action="store_true", help="cancel every job that is out")
    action.add_argument(
        "--retry", action="store_true", help="let the next run ask again for what has failed, on a new budget"
    )
    add_options(parser, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    settings = read_settings(given_options(args, _OPTIONS))
    if not settings.store.is_dir():
        raise SetupError(f"There is no vote store in {settings.store}. Give --run-dir or --cache-dir.")
    log, prices = JobLog(VoteStore(settings.store)), Prices.load(settings.prices)
    sizes = {job.id: len(job.requests) for job in log.jobs if not job.has("cleaned")}
    problems = collect_jobs(settings.store, prices, BatchOptions(cancel=args.cancel)).problems
    for job in (job for job in log.jobs if job.id in sizes):
        what = f"{counted(sizes[job.id], 'request')} to {job.judge['name']} for {', '.join(job.runs)}"
        print(printable(f"{job.label}: {job.state}, {what}"))
        if job.finding:
            print(printable(f"Warning: {batch_warning_text(job.finding)}"))
    if not sizes:
        print("No batch job is out.")
    if args.cancel and log.out and not problems:
        print("Not all have ended yet. Run this again in a minute, which also deletes their uploads.")
    if args.retry:
        log.forget_failures()
        log.forget_spending()
        print("The next run asks again for what has failed.")
    for problem in problems:
        print(printable(f"ERROR: {problem}"))
    return ExitCode.INCOMPLETE if problems or (args.cancel and log.out) else ExitCode.OK
