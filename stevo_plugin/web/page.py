"""What makes a one-file HTML page: the templates' environment, the shared style, and the security policy."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stevo_plugin import __version__
from stevo_plugin.benchmark.categories import category_title
from stevo_plugin.digests import json_sha256
from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.differences import mismatches_text
from stevo_plugin.reporting.figures import awaited_text, range_text
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.reporting.paths import without_folders
from stevo_plugin.tables import percent, points
from stevo_plugin.text import counted

_SHARED = "stevo_plugin.web"
_SHARED_STYLES = ("theme.css", "page.css", "charts.css")

STATUS_TITLES = {
    "passed": "Pass",
    "failed": "Fail",
    "error": "Error",
    "pending": "Pending",
    "cut_off": "Cut off",
    "stale": "Stale",
    "doubtful": "Doubtful",
    "missing": "No video",
    "abstained": "Abstained",
    "not_judged": "Not judged",
}
OCCLUSION_TITLES = {
    "blocker": "Blocker",
    "darkness": "Darkness",
    "pan": "Camera pan",
    "none": "None requested",
    "unknown": "Not recorded",
}


def render_page(
    package: str, template: str, /, *, styles: Sequence[str] = (), scripts: Sequence[str] = (), **context: Any
) -> bytes:
    """Render `template`, from the package's `templates/`, with `styles` and `scripts` from its `static/`.

    The template extends base.html, which needs `task_set`, and may import the macros of charts.html. All text
    is escaped. Only the page's own style and script run, so a `style` attribute has no effect.
    """
    style = f"{_joined(_SHARED, _SHARED_STYLES)}\n{_joined(package, styles)}"
    script = _joined(package, scripts)
    page = _environment(package).get_template(template)
    text = page.render(**context, style=Markup(style), script=Markup(script), policy=_policy(style, script))
    # A judge can send half a surrogate pair, which UTF-8 cannot hold.
    return text.encode(errors="replace")


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(_SHARED)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "version": __version__,
        "link": _link,
        "without_folders": without_folders,
        "publishable": _publishable,
        "range_text": range_text,
        "awaited_text": awaited_text,
        "caution_text": caution_text,
        "mismatches_text": mismatches_text,
        "SCREENING_NOTICE": SCREENING_NOTICE,
        "STATUSES": STATUS_TITLES,
        "category_title": category_title,
        "OCCLUSIONS": OCCLUSION_TITLES,
    }
    environment.filters |= {"percent": _percent, "points": _points, "counted": counted, "digest": digest}
    environment.filters["model_name"] = _model_name
    return environment


def digest(content: str) -> str:
    """A page holds each picture once, under this name, however often it is shown."""
    return json_sha256(content)[:12]


def _publishable(message: str) -> str:
    """A message for a terminal, without its folders and the backticks around its commands."""
    return without_folders(message).replace("`", "")


def _model_name(name: str) -> str:
    """A judge or a video model may be named by its folder."""
    return without_folders(name.rstrip("/"))


def _percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{percent(rate)}%"


def _points(difference: float) -> str:
    return points(difference).replace("-", "\N{MINUS SIGN}")


def _link(**filters: str) -> str:
    return f"#{urlencode({name: value for name, value in filters.items() if value}, errors='replace')}"


def _joined(package: str, names: Sequence[str]) -> str:
    return "\n".join((files(package) / "static" / name).read_text(encoding="utf-8") for name in names)


def _policy(style: str, script: str) -> str:
    return (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "img-src data:; media-src 'self' file: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'"
    )


def _source(text: str) -> str:
    """The policy's name for an inline style or script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
