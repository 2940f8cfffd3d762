"""Which of a judge's servers takes a call. The governor asks, so the choice holds across all workers."""

import math
from dataclasses import dataclass

_FIRST_REST, _LONGEST_REST = 1.0, 60.0
_MOST_HOMES = 4096
"""Far more videos than are judged at once."""


@dataclass
class _Server:
    in_flight: int = 0
    videos: int = 0
    """How many it has been given."""
    failures: int = 0
    """In a row."""
    last_failure: float = -math.inf
    rests_until: float = -math.inf


class Router:
    """A video goes to the least busy server and stays there, where its frames are in the prefix cache.

    Each working server gets an equal share of the calls in flight. One that fails a call loses its videos and
    rests, for longer each time. Then it is tried with a single call, and rejoins if it answers.
    """

    def __init__(self, servers: int) -> None:
        self._servers = [_Server() for _ in range(servers)]
        self._homes: dict[str, int] = {}

    def free_server(self, video: str | None, in_flight_limit: int, now: float) -> int | None:
        """None while the call must wait."""
        numbers = range(len(self._servers))
        working = [number for number in numbers if not self._servers[number].failures]
        if not working:
            return min(numbers, key=self._longest_since_failure)
        share = math.ceil(in_flight_limit / len(working))
        if video in self._homes:
            home = self._homes[video]
            return home if self._servers[home].in_flight < share else None
        for number, server in enumerate(self._servers):
            if server.failures and not server.in_flight and now >= server.rests_until:
                return number
        least_busy = min(working, key=self._load)
        return least_busy if self._servers[least_busy].in_flight < share else None

    def start(self, number: int, video: str | None) -> None:
        server = self._servers[number]
        server.in_flight += 1
        if video is not None and video not in self._homes and not server.failures:
            self._homes[video] = number
            server.videos += 1
            if len(self._homes) > _MOST_HOMES:
                del self._homes[next(iter(self._homes))]

    def finish(self, number: int) -> None:
        self._servers[number].in_flight -= 1

    def answered(self, number: int) -> None:
        self._servers[number].failures = 0
        self._servers[number].rests_until = -math.inf

    def failed(self, number: int, now: float) -> None:
        server = self._servers[number]
        self._homes = {video: home for video, home in self._homes.items() if home != number}
        server.last_failure = now
        # Calls that were in flight together fail together, and count once.
        if now >= server.rests_until:
            server.rests_until = now + min(_FIRST_REST * 2 ** min(server.failures, 10), _LONGEST_REST)
            server.failures += 1

    def _load(self, number: int) -> tuple[int, int]:
        return self._servers[number].in_flight, self._servers[number].videos

    def _longest_since_failure(self, number: int) -> tuple[float, int]:
        return self._servers[number].last_failure, self._servers[number].in_flight
