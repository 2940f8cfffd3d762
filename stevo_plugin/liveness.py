"""Whether a process on this machine still runs. psutil is imported late, since few runs need it."""

# The start time is worked out from the boot time, which shifts a little when the system's clock is set.
_START_TOLERANCE_SECONDS = 2


def own_start_time() -> float:
    import psutil

    return psutil.Process().create_time()


def process_lives(pid: int, *, started: float | None = None) -> bool:
    """`started`, its `own_start_time`, tells it from a later process that was given the same id."""
    import psutil

    try:
        process = psutil.Process(pid)
        if started is not None and abs(process.create_time() - started) > _START_TOLERANCE_SECONDS:
            return False
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:  # another user's
        return True
