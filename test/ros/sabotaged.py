"""Run a node that comes to grief once a file of that name is in its folder.

kill    SIGKILL, after a file's content is written and before it has its name
raise   an error of our own in the next update
"""

import os
import signal
import sys
from pathlib import Path

from smc_localization.cli.main import main
from smc_localization.pipeline.pipeline import Pipeline


def after(mark, grief, function):
    return lambda *arguments: grief() if Path(mark).exists() else function(*arguments)


os.fsync = after("kill", lambda: os.kill(os.getpid(), signal.SIGKILL), os.fsync)
Pipeline.release = after("raise", lambda: 1 / 0, Pipeline.release)
sys.exit(main(["node", *sys.argv[1:]]))
