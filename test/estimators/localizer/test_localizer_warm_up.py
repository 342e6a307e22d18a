import subprocess
import sys

SCRIPT = """
import sys
from numba.core.dispatcher import Dispatcher
from smc_localization.estimators.localizer.filter import warm_up

warm_up()
for name, module in list(sys.modules.items()):
    if name.startswith(("smc_localization.estimators.localizer.", "smc_localization.models.scan")):
        for kernel in vars(module).values():
            if isinstance(kernel, Dispatcher) and kernel.__module__ == name:
                print(kernel.__name__, len(kernel.signatures))
"""


def test_warm_up_loads_every_kernel_once():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    loaded = dict(map(str.split, run.stdout.splitlines()))
    assert "score_poses" in loaded
    assert {name: count for name, count in loaded.items() if count != "1"} == {}
