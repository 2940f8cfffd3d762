"""The options as Python's keywords, where a judge may also be an object."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.settings import EnsembleFactory, Settings, read_settings
from stevo_plugin.judges import Judge
from stevo_plugin.options import OPTIONS, keyword_of
from stevo_plugin.spelling import AS_KEYWORDS
from stevo_plugin.voting import Ensemble


def settings_of(
    keywords: Mapping[str, Any], *, caller: str, allowed: Collection[str] = OPTIONS
) -> tuple[Settings, dict[str, Ensemble]]:
    """The settings, and each criterion's ensemble. `allowed` names the options that `caller` takes."""
    given = {keyword.replace("_", "-"): value for keyword, value in keywords.items()}
    _refuse_unknown(given, allowed, caller)
    judge = given.get("judge")
    given["judge"] = _names(judge)
    by_criterion = given.get("criterion-judge")
    if isinstance(by_criterion, Mapping):
        given["criterion-judge"] = {name: _names(judges) for name, judges in by_criterion.items()}
    else:
        by_criterion = {}
    with AS_KEYWORDS.in_errors():
        settings = read_settings(given, spelling=AS_KEYWORDS)
        return settings, _ensembles(settings, judge, by_criterion)


def _refuse_unknown(given: Iterable[str], allowed: Collection[str], caller: str) -> None:
    for name in given:
        if name not in allowed:
            close = get_close_matches(name, allowed, 1)
            hint = f" Did you mean {keyword_of(close[0])}?" if close else ""
            raise SetupError(f"{caller} has no option {keyword_of(name)!r}.{hint}")


def _members(judges: object) -> list[str | Judge]:
    if judges is None:
        return []
    if isinstance(judges, Ensemble):
        return list(judges.judges)
    members: list[Any] = list(judges) if isinstance(judges, list | tuple) else [judges]
    for member in members:
        if not isinstance(member, str | Judge):
            raise SetupError(
                f"A judge is a name such as 'gemini:MODEL', a Judge or an Ensemble, not {member!r}."
            )
    return members


def _names(judges: object) -> list[str]:
    return [each if isinstance(each, str) else each.name for each in _members(judges)]


def _ensembles(settings: Settings, judge: object, by_criterion: Mapping[str, object]) -> dict[str, Ensemble]:
    factory = EnsembleFactory(settings)
    ensembles = {}
    for name in settings.criteria:
        chosen = by_criterion.get(name) or settings.criterion_judges.get(name) or judge
        if not isinstance(chosen, Ensemble):
            chosen = factory.ensemble(name, factory.judges(_members(chosen)))
        ensembles[name] = chosen
    return ensembles
