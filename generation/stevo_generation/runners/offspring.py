"""Finds the process groups that a model has started beside its own, as torchrun and `timeout` do."""

import os
import subprocess
from contextlib import suppress


def groups_under(leader: int) -> set[int]:
    """Those in the session that `leader` leads, and of their descendants. Empty where there is no ps."""
    parents = _parents()
    family = set()
    for pid in parents:
        with suppress(OSError):
            if os.getsid(pid) == leader:
                family.add(pid)
    while children := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= children
    groups = set()
    for pid in family:
        with suppress(OSError):
            groups.add(os.getpgid(pid))
    return groups


def _parents() -> dict[int, int]:
    command = ["ps", "-A", "-o", "pid=", "-o", "ppid="]
    try:
        listing = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {int(pid): int(parent) for pid, parent in map(bytes.split, listing.splitlines())}
