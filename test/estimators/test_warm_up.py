import subprocess
import sys

SCRIPT = """
import sys
from numba.core.dispatcher import Dispatcher
from benchmarks.fields import Senses, circle, drive, scatter
from benchmarks.simulated import Run
from estimators.driving import car, hindsight, run
from smc_localization.pipeline.fastslam import warm_up
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

def signatures():
    modules = [m for name, m in sys.modules.items() if name.startswith("smc_localization")]
    kernels = {k for m in modules for k in vars(m).values() if isinstance(k, Dispatcher)}
    return {(k.__name__, str(signature)) for k in kernels for signature in k.signatures}

warm_up(2)
warm_up(3)
ready = signatures()
route = circle(200.0, 1.1)
frames, estimator = drive(route, scatter(route, 15.0, 28.0, 0), Senses(), 0), car()
run(estimator, frames)
estimator.particles()
run(car(hindsight(estimator, frames)[1]), frames[:50])
for scene in ("town", "drone", "drone_tags"):
    Run(Simulation(scene_named(scene)), 0).drive(6.0)
print(len(ready), signatures() - ready)
"""


def test_no_kernel_is_left_to_load_after_the_warm_up(pytestconfig):
    setup = f"import sys; sys.path[:0] = {[str(pytestconfig.rootpath / p) for p in ('.', 'test')]}"
    done = subprocess.run(
        [sys.executable, "-c", setup + SCRIPT], capture_output=True, text=True, check=True
    )
    count, late = done.stdout.split(maxsplit=1)
    assert int(count) > 20
    assert late.strip() == "set()"
