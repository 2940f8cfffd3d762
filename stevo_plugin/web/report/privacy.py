"""A page may be published, so the messages on it name files and not the folders that they lie in."""

import re
from dataclasses import replace

from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run

# A folder's name may have a few words, but punctuation before a space ends the path.
_FOLDER = r"""(?:[^\s/\\.:,;'"]+ ){0,4}[^\s/\\]+[/\\]+"""
_FOLDERS = re.compile(rf"""(?<![^\s'"`(\[=])(?:/|[A-Za-z]:[/\\]+)(?:{_FOLDER})+""")


def without_local_paths(run: Run) -> Run:
    judgings = [
        replace(judging, results={task_id: _bare(result) for task_id, result in judging.results.items()})
        for judging in run.judgings
    ]
    return replace(run, judgings=judgings)


def _bare(result: Result) -> Result:
    error, warning = (text and _FOLDERS.sub("", text) for text in (result.error, result.warning))
    return replace(result, error=error, warning=warning)
