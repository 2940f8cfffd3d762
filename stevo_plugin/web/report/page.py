"""Rendering the templates into one file, under a policy that lets only its own style and script run."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stevo_plugin import __version__
from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.runs.result import Status, status_of_answer
from stevo_plugin.text import counted
from stevo_plugin.web.report import wording
from stevo_plugin.web.report.disputes import dispute_counts, metric_of
from stevo_plugin.web.report.pictures import key_of

_STYLES = ("theme.css", *(f"report/static/{name}.css" for name in ("page", "charts", "list", "task")))
_SCRIPTS = tuple(f"report/static/{name}.js" for name in ("address", "list", "player", "task", "main"))


def render(**context: Any) -> bytes:
    style, script = _joined(_STYLES), _joined(_SCRIPTS)
    page = _environment().get_template("report.html")
    text = page.render(
        **context,
        style=Markup(style),
        script=Markup(script),
        policy=_policy(style, script),
        version=__version__,
    )
    # A judge can send half a surrogate pair, which UTF-8 cannot hold.
    return text.encode(errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("stevo_plugin.web.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"words": wording, "key_of": key_of, "link": _link, "outcome_of": _outcome_of}
    environment.globals |= {"dispute_counts": dispute_counts, "metric_of": metric_of}
    environment.filters |= {"percent": wording.percent, "points": wording.points, "counted": counted}
    return environment


def _outcome_of(question: str, answer: bool) -> Status:
    return status_of_answer(QUESTIONS[question], answer)


def _link(**filters: str) -> str:
    return f"#{urlencode(filters, errors='replace')}"


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join(files("stevo_plugin.web").joinpath(name).read_text(encoding="utf-8") for name in names)


def _policy(style: str, script: str) -> str:
    return (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; media-src 'self' file:; base-uri 'none'; form-action 'none'"
    )


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
