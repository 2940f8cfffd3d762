"""From `provider:model` to a judge."""

from collections.abc import Callable
from difflib import get_close_matches
from pkgutil import resolve_name

from stevo_plugin.errors import SetupError
from stevo_plugin.judges.interface import Judge, JudgeSettings

DEFAULT_JUDGE = "gemini:gemini-3.1-pro-preview"
ENTRY_POINT_GROUP = "stevo.judges"

Factory = Callable[[str, JudgeSettings], object]

_BUILT_IN = {
    "gemini": "stevo_plugin.judges.gemini:GeminiJudge",
    "vertex": "stevo_plugin.judges.gemini:VertexJudge",
    "openai": "stevo_plugin.judges.openai_chat:OpenAIJudge",
    "anthropic": "stevo_plugin.judges.anthropic_messages:AnthropicJudge",
    "screen": "stevo_plugin.judges.screen:ScreenJudge",
}
_SCREEN_MODEL = "pixels"


def make_judge(spec: str, settings: JudgeSettings | None = None) -> Judge:
    """The judge that `provider:model` names. This needs no key and no network."""
    provider, _, model = (part.strip() for part in spec.partition(":"))
    factory: Factory = resolve_name(_BUILT_IN[provider]) if provider in _BUILT_IN else _installed(provider)
    if provider == "screen":
        if model not in ("", _SCREEN_MODEL):
            raise SetupError(f"The screen judge has no model {model!r}. Use --stevo-judge=screen.")
        model = _SCREEN_MODEL
    if not model or not model.isprintable():
        raise SetupError(f"--stevo-judge={spec!r} names no model. Write it as {provider}:MODEL.")
    judge = factory(model, settings or JudgeSettings())
    if not isinstance(judge, Judge) or getattr(judge, "provider", None) != provider:
        raise SetupError(
            f"The {ENTRY_POINT_GROUP} entry point {provider!r} must make a stevo_plugin.judges.Judge "
            f"whose `provider` is {provider!r}, and made a {type(judge).__name__}."
        )
    return judge


def _installed(provider: str) -> Factory:
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if provider not in installed.names:
        known = sorted({*_BUILT_IN, *installed.names})
        nearest = get_close_matches(provider.lower(), known, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise SetupError(
            f"--stevo-judge names the unknown provider {provider!r}.{hint} "
            f"Write PROVIDER:MODEL, such as {DEFAULT_JUDGE}. The providers are {', '.join(known)}."
        )
    entry = installed[provider]
    try:
        factory: Factory = entry.load()
    except Exception as error:
        raise SetupError(
            f"The judge {provider!r} ({entry.value}) could not be loaded: {type(error).__name__}: {error}. "
            "Repair or reinstall the package that provides it."
        ) from error
    return factory
