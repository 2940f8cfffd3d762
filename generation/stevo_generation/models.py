"""The fields of an entry in models.yaml."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PositiveInt,
    ValidationError,
    model_validator,
)

from stevo_plugin.benchmark.poses import parse_pose
from stevo_plugin.errors import SetupError
from stevo_plugin.redaction import redact_settings, secrets_in

CHECKPOINT = "{checkpoint}"
_CONTINUOUS_SHOT = "Film this as one continuous shot, with no cuts."
# List prices at 720p in late 2026, by the start of the model's id. The first match counts.
_USD_PER_SECOND = {"veo-3.1-fast": 0.10, "veo-3.1-lite": 0.05, "veo-3.1": 0.40, "gemini-omni-1.2-flash": 0.07}


def _words(value: object) -> object:
    if isinstance(value, str):
        return shlex.split(value)
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        raise ValueError("write a list of arguments, or one line of them")
    return value


def _pose(text: str) -> str:
    try:
        return str(parse_pose(text))
    except SetupError as error:
        raise ValueError(str(error).removesuffix(".")) from error


def _as_text(value: object) -> object:
    return str(value) if type(value) is int or isinstance(value, os.PathLike) else value


def _entry_point(text: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", text) or ".py:" in text:
        raise ValueError("write module:function, such as my_model:make_video, with no folder and no .py")
    return text


def _variable(name: str) -> str:
    # Messages show a variable's name, and some keys, such as the hub's, are valid names.
    if not re.fullmatch(r"[A-Za-z_]\w*", name) or re.search(r"^AIza|[A-Za-z0-9]{30}", name):
        raise ValueError("give the name of an environment variable, never the key itself")
    return name


def _suffix(words: str) -> str:
    if words.lower() in ("none", "null"):
        raise ValueError('that word would be added to each prompt. Write "" to add nothing')
    return words


def _size(text: str) -> str:
    match = re.fullmatch(r"([1-9][0-9]{0,3})\s*[x*\u00d7]\s*([1-9][0-9]{0,3})", text.lower())
    if match is None:
        raise ValueError("write WIDTHxHEIGHT, such as 1280x720")
    return f"{match[1]}x{match[2]}"


def _url(text: str) -> str:
    if not re.fullmatch(r"https?://([^/\s]*@)?([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?", text):
        raise ValueError("write an http or https address, such as http://localhost:8000/v1")
    return text


Arguments = Annotated[tuple[str, ...], BeforeValidator(_words)]
Variable = Annotated[str, AfterValidator(_variable)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Seconds = Annotated[float, Field(gt=0, le=30 * 24 * 3600)]


class _Entry(BaseModel):
    model_config = ConfigDict(
        frozen=True, str_strip_whitespace=True, allow_inf_nan=False, protected_namespaces=()
    )

    shaping: ClassVar[frozenset[str]]
    """The fields that can change what a video shows."""

    name: str
    prompt_field: str = "video_WM"
    camera_control_field: str | None = None
    camera_control_default: Annotated[str, AfterValidator(_pose)] | None = None
    rpm_limit: Annotated[float, Field(ge=0, le=1e9)] | None = None
    checkpoint: Annotated[str, BeforeValidator(_as_text)] | None = None
    step: Annotated[int, Field(ge=0)] | None = None
    benchmark_prompts: bool = True
    """False declares that the model rewrites the prompts that it is given."""
    supports_hold: bool | None = None
    """Whether the model's own parser of poses knows `hold`."""

    @property
    def camera(self) -> bool:
        return self.camera_control_field is not None

    @property
    def can_hold(self) -> bool:
        """Unless the entry says otherwise: a model in this process is given matrices, and needs no parser."""
        return self.supports_hold is not False

    def shaping_values(self) -> dict[str, Any]:
        declared = {"checkpoint", "step"}
        if not self.benchmark_prompts:
            declared.add("benchmark_prompts")
        return self.model_dump(mode="json", include=declared | self.shaping, exclude_none=True)

    def secrets(self) -> set[str]:
        return secrets_in(self.model_dump(mode="json"))

    def stored_settings(self) -> dict[str, Any]:
        return dict(redact_settings(self.shaping_values(), *self.secrets()))

    def added_words(self, prompt: str) -> str:
        return ""


class ApiModel(_Entry):
    shaping = frozenset({"provider", "model_id", "seconds", "size", "resolution", "extra_body"})

    provider: Literal["google_veo", "google_omni", "openai_sora"]
    model_id: str
    api_key_env: Variable | None = None
    base_url: Annotated[str, AfterValidator(_url)] | None = None
    seconds: PositiveInt = 8
    size: Annotated[str, AfterValidator(_size)] = "1280x720"
    resolution: str = "720p"
    extra_body: dict[str, JsonValue] | None = None
    prompt_suffix: Annotated[str, AfterValidator(_suffix)] | None = None
    project: str | None = None
    location: str | None = None
    access_token_env: Variable | None = None
    background: bool = True
    poll_interval: Seconds = 10
    timeout: Seconds = 900
    retries: Annotated[int, Field(ge=0, le=10)] = 0
    usd_per_second: Annotated[float, Field(ge=0, le=1e6)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_veo_size(cls, fields: dict[str, Any]) -> dict[str, Any]:
        # The reference ignores `size` outside Sora, so its files may hold anything there.
        keep = fields.get("provider") == "openai_sora"
        return {key: value for key, value in fields.items() if keep or key != "size"}

    @model_validator(mode="after")
    def _fits_its_provider(self) -> Self:
        if self.camera:
            raise ValueError("no hosted provider takes camera poses: remove `camera_control_field`")
        if self.extra_body and self.provider != "openai_sora":
            raise ValueError("only openai_sora takes `extra_body`: remove it")
        return self

    @property
    def num_frames(self) -> int | None:
        """A server that takes `num_frames` goes by that, and not by `seconds`."""
        count = str((self.extra_body or {}).get("num_frames"))
        return int(count) if count.isdecimal() else None

    @property
    def price(self) -> float | None:
        """US dollars for one video, where known."""
        listed = (rate for start, rate in _USD_PER_SECOND.items() if self.model_id.startswith(start))
        rate = self.usd_per_second
        if rate is None and self.resolution == "720p":
            rate = next(listed, None)
        return None if rate is None else rate * self.seconds

    def shaping_values(self) -> dict[str, Any]:
        unused = "resolution" if self.provider == "openai_sora" else "size"
        return {key: value for key, value in super().shaping_values().items() if key != unused}

    def secrets(self) -> set[str]:
        variables = filter(None, (self.api_key_env, self.access_token_env))
        return super().secrets() | {os.environ.get(variable, "") for variable in variables}

    def added_words(self, prompt: str) -> str:
        if self.prompt_suffix is not None:
            return self.prompt_suffix
        # Omni cuts between shots unless told not to, and /v1/videos refuses a blank prompt.
        if self.provider == "openai_sora" and not prompt:
            return "Keep the camera still and let the scene run."
        return _CONTINUOUS_SHOT if self.provider == "google_omni" else ""


class LocalModel(_Entry):
    shaping = frozenset(
        {"repo_path", "script", "extra_args", "daemon_script", "daemon_args", "lingbot_motion"}
    )

    repo_path: Path
    script: str = "run.sh"
    extra_args: Arguments = ()
    daemon_script: str | None = None
    daemon_args: Arguments = ()
    torchrun_path: str = "torchrun"
    python_path: str | None = None
    n_gpu: PositiveInt | None = None
    gpu_per_task: PositiveInt | None = None
    seed_flag: str = "--seed"
    timeout: Seconds = 2 * 3600
    verbose: bool = False
    runner_class: Literal["lingbot"] | None = None
    lingbot_actions_root: Path | None = None
    lingbot_motion: Literal["published", "matched"] = "published"

    @property
    def _written_arguments(self) -> tuple[str, ...]:
        return self.daemon_args if self.daemon_script else self.extra_args

    @property
    def arguments(self) -> list[str]:
        """The further arguments of the daemon or the wrapper, with the checkpoint filled in."""
        return [word.replace(CHECKPOINT, self.checkpoint or CHECKPOINT) for word in self._written_arguments]

    @property
    def takes_checkpoint(self) -> bool:
        return any(CHECKPOINT in word for word in self._written_arguments)

    @property
    def can_hold(self) -> bool:
        if self.supports_hold is None:
            return self.runner_class == "lingbot"  # it is given our matrices, and not the pose's text
        return self.supports_hold

    @property
    def gpus_per_daemon(self) -> int:
        return min(self.gpu_per_task or self.n_gpu or 1, self.n_gpu or 1)

    def shaping_values(self) -> dict[str, Any]:
        unused = {"script", "extra_args"} if self.daemon_script else {"daemon_args"}
        if not self.runner_class:
            unused.add("lingbot_motion")
        return {key: value for key, value in super().shaping_values().items() if key not in unused}


class FunctionModel(_Entry):
    """A Python function that the caller holds."""

    shaping = frozenset({"fps", "num_frames"})

    fps: Annotated[float, Field(ge=0.1, le=240)] = 16
    num_frames: Annotated[int, Field(ge=2)] | None = None
    seed: Seed = 0
    settings: dict[str, JsonValue] = {}

    def shaping_values(self) -> dict[str, Any]:
        own = super().shaping_values()
        taken = type(self).model_fields
        return own | {
            f"settings.{key}" if key in taken else key: value for key, value in self.settings.items()
        }


class PythonModel(FunctionModel):
    """A Python function that is imported."""

    shaping = FunctionModel.shaping | {"entry"}

    entry: Annotated[str, AfterValidator(_entry_point)]
    repo_path: Path | None = None
    n_gpu: PositiveInt | None = None
    import_paths: tuple[Path, ...] = ()
    """Where the module is looked for before the installed packages. The registry fills this in."""


class SimulatedModel(_Entry):
    shaping = frozenset({"behaviour", "memory_seconds"})

    behaviour: Literal["faithful", "forgetful", "timed"]
    memory_seconds: Annotated[float, Field(ge=0)] | None = None
    """The longest hiding that a `timed` model remembers. None never forgets."""


Model = ApiModel | LocalModel | FunctionModel | SimulatedModel
MODEL_TYPES: dict[str, type[Model]] = {
    "api": ApiModel,
    "local": LocalModel,
    "python": PythonModel,
    "simulated": SimulatedModel,
}


def complaints_of(error: ValidationError) -> list[tuple[str, str]]:
    """Each wrong field, or "" for the whole, with its fix. The value is left out: it may be a key."""
    return [
        (
            str(each["loc"][0]) if each["loc"] else "",
            "add it" if each["type"] == "missing" else each["msg"].removeprefix("Value error, "),
        )
        for each in error.errors()
    ]
