"""Keeps one judge's name, in one store, to one set of weights.

A vote's key holds the model's name, which on a server of one's own says nothing about what answers. So the
store notes the weights that first voted under each name, and a server with others is refused.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.judges.interface import FatalError, Judge
from stevo_plugin.voting.store import VoteStore


def may_have_changed(judge: Judge, served: str | None) -> bool:
    """For weights that the store accepts. Only a digest, such as Ollama's, is sure to change with them."""
    return judge.has_own_server() and not re.fullmatch(r"(sha256[:-])?[0-9a-f]{64}", served or "")


class WeightsLog:
    def __init__(self, store: VoteStore) -> None:
        self._records = store.weights
        self._confirmed: set[tuple[str, str]] = set()

    def check_servers(self, judge: Judge, *, must_know: bool = False) -> str | None:
        """Before any vote is reused. Raises SetupError if the servers differ from each other or the store.

        Returns what they hold. Unless the caller `must_know`, they are asked only if they could differ.
        """
        if judge.server_count == 1 and not self.noted(judge.name) and not must_know:
            return None
        # In a thread, since the caller's own may be running an event loop.
        with ThreadPoolExecutor(1) as pool:
            served = pool.submit(asyncio.run, judge.served_weights()).result()
        if len(set(served.values())) > 1:
            listed = "; ".join(f"{server} has {weights}" for server, weights in served.items())
            raise SetupError(
                f"The servers of {judge.name} hold different weights: {listed}. Start them all on the same "
                "weights, under the same path, or leave the odd one out of --stevo-server."
            )
        weights = next(iter(served.values()), None)
        if weights and (conflict := self._conflict(judge, weights)):
            raise SetupError(conflict)
        return weights

    def note(self, judge: Judge, weights: str) -> None:
        """Before a vote is stored. Raises FatalError if other weights have voted under the judge's name."""
        if (judge.name, weights) in self._confirmed:
            return
        if not self.noted(judge.name):
            self._records.write_once(json_sha256(judge.name), {"judge": judge.name, "weights": weights})
        if conflict := self._conflict(judge, weights):
            raise FatalError(conflict)
        self._confirmed.add((judge.name, weights))

    def noted(self, judge_name: str) -> str | None:
        record = self._records.read(json_sha256(judge_name)) or {}
        return record.get("weights")

    def _conflict(self, judge: Judge, weights: str) -> str | None:
        noted = self.noted(judge.name)
        if noted in (None, weights):
            return None
        if not self._records.on_disk:
            return (
                f"The server of {judge.name} holds {weights}, but the earlier rewards are from {noted}. "
                "Serve those weights again, or make a new Scorer."
            )
        return (
            f"The server of {judge.name} holds {weights}, but the stored votes under that name are from "
            f"{noted}. Serve other weights under another name, or give them their own --stevo-cache-dir. "
            f"If they are the same weights in a new place, delete {self._path(judge)}."
        )

    def _path(self, judge: Judge) -> Path:
        return self._records.path(json_sha256(judge.name))
