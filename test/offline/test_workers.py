import os
import signal
import subprocess
import sys

import pytest
from drives import ROOT
from support import unavailable

from smc_localization.offline.interruption import Stopped, stopping_at_signals

PARENT = """
from smc_localization.offline.interruption import abandonable, stopping_at_signals
from smc_localization.offline.workers import workers
with stopping_at_signals(), workers(None, 2) as pool:
    chains = [pool.submit(exec, "print(flush=True); __import__('time').sleep(999)") for _ in "abc"]
    abandonable(chains[0].result)
"""


@pytest.mark.parametrize("signals", [(signal.SIGINT, signal.SIGTERM), (signal.SIGKILL,)])
def test_busy_workers_end_with_their_parent(signals):
    if len(os.sched_getaffinity(0)) < 2:
        unavailable("there is one core")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PARENT], cwd=ROOT, **pipes) as parent:
        assert parent.stdout.read(2) == b"\n\n"
        for number in signals:
            parent.send_signal(number)
        assert parent.communicate(timeout=60)[0] == b""  # the pipe closes once they all have gone


def test_a_signal_that_reaches_another_thread_ends_the_wait():
    script = """
import signal, threading, time
from smc_localization.offline.interruption import abandonable, stopping_at_signals
def work():
    time.sleep(0.5)  # until the main thread waits
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
    time.sleep(999)
with stopping_at_signals():
    abandonable(work)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, timeout=60, check=False)
    assert run.returncode == 128 + signal.SIGTERM


def test_a_second_signal_lets_the_first_clear_up():
    cleared = []

    def work():
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            signal.raise_signal(signal.SIGTERM)
            cleared.append(True)

    with pytest.raises(Stopped, match="SIGINT"), stopping_at_signals():
        work()
    assert cleared
