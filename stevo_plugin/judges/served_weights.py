"""Which weights an OpenAI-compatible server holds. The model's name does not tell: its owner chooses that."""

import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from stevo_plugin.judges.responses import at, list_at, parse, text_at

if TYPE_CHECKING:
    import httpx2

_SECONDS = 10

Get = Callable[[str], Awaitable[object]]


async def weights_at(http: "httpx2.AsyncClient", base_url: str, model: str, key: str) -> str | None:
    """None if the server does not say. Raises httpx2.RequestError if it cannot be reached."""

    async def get(path: str) -> object:
        url = urljoin(f"{base_url.rstrip('/')}/", path)
        response = await http.get(url, headers={"Authorization": f"Bearer {key}"}, timeout=_SECONDS)
        return parse(response.content) if response.is_success else None

    listed = list_at(await get("models"), "data")
    entry = next((each for each in listed if names_model(text_at(each, "id"), model)), None)
    if entry is None and len(listed) == 1:  # llama-server and SGLang answer under any name
        entry = listed[0]
    if entry is None:
        return None
    owner, root = text_at(entry, "owned_by"), text_at(entry, "root").rstrip("/")
    if owner == "sglang":
        return await _sglang_path(get)
    if owner == "llamacpp":
        return await _llama_server_file(get, entry)
    # vLLM gives the path or the hub's id. Some others only repeat the name.
    if root and (owner == "vllm" or root != text_at(entry, "id")):
        return root
    return await _ollama_digest(get, model)


def names_model(listed: str, model: str) -> bool:
    """Ollama lists a model that has no tag under `latest`."""
    return listed in (model, f"{model}:latest")


async def _sglang_path(get: Get) -> str | None:
    info = await get("../model_info") or await get("../get_model_info")
    path, version = text_at(info, "model_path").rstrip("/"), text_at(info, "weight_version")
    if path and version not in ("", "default"):  # from --weight-version, or an update in place
        return f"{path} at version {version}"
    return path or None


async def _llama_server_file(get: Get, entry: object) -> str | None:
    path = text_at(await get("../props"), "model_path")
    sizes = {name: size for name in ("n_params", "size") if (size := at(entry, "meta", name))}
    return f"{path} {json.dumps(sizes)}".strip() if sizes else path or None


async def _ollama_digest(get: Get, model: str) -> str | None:
    for each in list_at(await get("../api/tags"), "models"):
        if names_model(text_at(each, "name"), model):
            return text_at(each, "digest") or None
    return None
