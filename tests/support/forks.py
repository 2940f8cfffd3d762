"""Child processes that share one import of pytest, the project and the SDKs, which takes seconds.

They are real processes, to be signalled and killed. A test of what a fresh Python imports uses `subprocess`.
"""

import gc
import multiprocessing.forkserver
import os
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.support.preloaded"])


def take_over(environment):
    """In a child: the test's environment and Python's usual Ctrl-C, in place of the fork server's."""
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.enable()


class ForkedPython:
    """What the tests and xdist use of `Popen`, for `python -m MODULE ...` and `python -c CODE`.

    As a `command` it has a process group of its own, its errors go to its output, and its xdist workers are
    forked too.
    """

    def __init__(self, arguments, *, command=True):
        (its_input, our_input), (our_output, its_output) = FORKS.Pipe(False), FORKS.Pipe(False)
        with its_input, our_input, our_output, its_output:
            group = None if command else os.getpgrp()
            self._process = FORKS.Process(
                target=_run, args=(arguments, dict(os.environ), its_input, its_output, group)
            )
            self._process.start()
            self.stdin = os.fdopen(os.dup(our_input.fileno()), "wb")
            self.stdout = os.fdopen(os.dup(our_output.fileno()), "rb")
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.returncode

    def communicate(self, timeout=120):
        self.stdin.close()
        with self.stdout, ThreadPoolExecutor(1) as pool:
            reading = pool.submit(self.stdout.read)
            try:
                output = reading.result(timeout)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)
                raise
        self.wait()
        return output.decode(), None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if exception[0]:
            self.kill()
        if not self.stdout.closed:
            self.communicate()


def fork_xdist_workers(monkeypatch):
    """The workers of a pytest run in this process are forked."""
    from execnet import gateway_io

    def start(self, arguments, execmodel):
        self.popen = ForkedPython(arguments[arguments.index("-c") :], command=False)
        gateway_io.Popen2IO.__init__(self, self.popen.stdin, self.popen.stdout, execmodel=execmodel)

    monkeypatch.setattr(gateway_io.Popen2IOMaster, "__init__", start)


def run_forked(*arguments):
    """Like `subprocess.run` of this Python, with the errors in `stdout`."""
    process = ForkedPython(arguments)
    output, _ = process.communicate()
    return subprocess.CompletedProcess(arguments, process.returncode, output)


def _run(arguments, environment, its_input, its_output, group):
    take_over(environment)
    os.dup2(its_input.fileno(), 0)
    os.dup2(its_output.fileno(), 1)
    if group is None:
        os.setpgrp()
        os.dup2(1, 2)
        # The server that forked this process is not its child, so it would start another.
        multiprocessing.forkserver.ForkServer.ensure_running = lambda self: None
        fork_xdist_workers(pytest.MonkeyPatch())
    else:
        os.setpgid(0, group)
    its_input.close()
    its_output.close()
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout.reconfigure(line_buffering=True)
    flag, target, *rest = arguments
    sys.argv = [flag, *rest]
    if flag == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        exec(target, {"__name__": "__main__"})
