"""Spares the tests the same pixel work again and again, which would be a third of their time.

A sample of pure noise is not searched for a hiding: `tests/video/test_measure.py` shows that it has none.
Any other video is measured and analysed for real, and a small one only once in a process.
A run checks an untouched sample only once in a process too. Any other file is checked every time.
"""

import hashlib
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from stevo_plugin.digests import file_sha256
from stevo_plugin.storage import write_bytes
from stevo_plugin.video.check import check_and_read
from stevo_plugin.video.measure import measure, measure_first_frame
from stevo_plugin.video.signals.analysis import analyze
from tests.support.samples import SAMPLE_VIDEOS

_SAMPLE_SIZE = (64, 48)
_ROUGH = 25
"""Levels between neighbouring pixels, on average."""
_SMALL_PIXELS, _SHORT_FRAMES = 160 * 120, 200
_checks, _measurements, _signals = {}, {}, {}


def spare_repeated_work(replace):
    """`replace` is like `setattr`. The tests of the signals import the real functions before this."""
    from stevo_plugin.cli import calibrate
    from stevo_plugin.probes import room, sources
    from stevo_plugin.video import check
    from stevo_plugin.video import measure as measuring
    from stevo_plugin.video.signals import analysis
    from stevo_plugin.web.report import filmstrips

    replace(sources, "room", cache(room.room.__wrapped__))  # the product keeps only a dozen
    replace(check, "check_and_read", _check_once)
    replace(measuring, "measure", _measure_once)
    for module in (analysis, calibrate, filmstrips):
        replace(module, "analyze", _analyze_once)


def is_noise(frame):
    if (frame.width, frame.height) != _SAMPLE_SIZE:
        return False
    brightness = frame.to_ndarray()[: frame.height].astype(np.int16)
    return np.abs(np.diff(brightness)).mean() > _ROUGH


def _check_once(path, read, *, last_frame=None):
    if read is not _measure_once or (content := path.read_bytes()) not in SAMPLE_VIDEOS:
        return check_and_read(path, read, last_frame=last_frame)
    key = (content, last_frame is None)
    if key in _checks:
        found, picture = _checks[key]
        if last_frame:
            write_bytes(last_frame, picture)
        return found
    found = check_and_read(path, read, last_frame=last_frame)
    if path.read_bytes() == content:  # some tests replace a video while it is read
        _checks[key] = found, last_frame.read_bytes() if last_frame else None
    return found


def _measure_once(frames):
    seen = []
    for timed in frames:
        seen.append(timed)
        if not _is_small_and_plain(timed[2]) or len(seen) > _SHORT_FRAMES:
            return measure(chain(seen, frames))
    if seen and all(is_noise(frame) for _, _, frame in seen):
        return measure_first_frame(iter(seen))
    digest = hashlib.sha256()
    for time, until, frame in seen:
        digest.update(repr((time, until, frame.width, frame.rotation, frame.color_range)).encode())
        digest.update(frame.to_ndarray().tobytes())
    key = digest.digest()
    if key not in _measurements:
        _measurements[key] = measure(iter(seen))
    return _measurements[key]


def _is_small_and_plain(frame):
    is_even = frame.width % 2 == frame.height % 2 == 0
    return frame.format.name == "yuv420p" and is_even and frame.width * frame.height <= _SMALL_PIXELS


def _analyze_once(source):
    if not (isinstance(source, Path) and source.is_file()):
        return analyze(source)
    key = file_sha256(source)
    if key not in _signals:
        _signals[key] = analyze(source)
    return _signals[key]
