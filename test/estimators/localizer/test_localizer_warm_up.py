import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
from numba.core.registry import CPUDispatcher
sys.path.insert(0, sys.argv[1])
from smc_localization.estimators.localizer.filter import warm_up
from test_localizer import *

def loaded():
    found = [each for module in list(sys.modules.values()) for each in vars(module).values()]
    return {each: len(each.signatures) for each in found if type(each) is CPUDispatcher}

frames = spliced(FRAMES[:40], FRAMES[90:] + FRAMES[-1:] * 5)
warm_up()
before = loaded()
follow(started(GRID, None), frames)
follow(started(GRID, IDENTITY, min_particles=10, max_particles=5000), frames)
print(sum(before.values()), *(each for each, count in loaded().items() if count != before[each]))
"""


def test_after_the_warm_up_no_update_loads_a_kernel():
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT, Path(__file__).parent],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded, *later = run.stdout.split()
    assert int(loaded) > 10
    assert later == []
