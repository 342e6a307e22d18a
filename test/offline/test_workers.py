import os
import signal
import subprocess
import sys

import pytest
from drives import ROOT
from support import unavailable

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
