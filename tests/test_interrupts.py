import os
import signal
import subprocess

import pytest

from stevo_plugin.interrupts import Terminated, sigterm_as_interrupt
from stevo_plugin.liveness import own_start_time, process_lives


def test_only_the_first_sigterm_interrupts_and_the_earlier_handler_comes_back():
    earlier = signal.getsignal(signal.SIGTERM)
    with sigterm_as_interrupt():
        with pytest.raises(Terminated):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) is earlier


def test_a_signal_that_nohup_ignores_stays_ignored():
    earlier = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with sigterm_as_interrupt(signal.SIGHUP):
            assert signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, earlier)


def test_a_process_does_not_live_on_as_a_zombie_or_in_a_later_one_with_its_id():
    assert process_lives(os.getpid(), started=own_start_time())
    assert not process_lives(os.getpid(), started=own_start_time() - 60)
    with subprocess.Popen(["true"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert not process_lives(child.pid)
    assert not process_lives(child.pid)
