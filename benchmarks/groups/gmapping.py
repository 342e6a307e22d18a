"""The mapper's update with 30 particles on one thread, beside GMapping's."""

import math
import time
from collections.abc import Iterator

from benchmarks.figure import Figure, Target
from benchmarks.lidar_logs import load_log
from benchmarks.mapping import GMAPPING, gmapping_update_ms
from smc_localization.cli.console import tell
from smc_localization.estimators.mapper.filter import Mapper
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.estimators.mapper.rehearsal import warm_up

_PARTICLES = 30


def measure(seeds: int | None) -> Iterator[Figure]:
    """Run ours on intel before and after GMapping."""
    warm_up()
    before, theirs = _update_ms(), gmapping_update_ms("intel", _PARTICLES)
    ours, is_run = (before + _update_ms()) / 2, not math.isnan(theirs)
    if not is_run:
        tell(f"GMapping is not run, because {GMAPPING} does not name its driver.")
    yield Figure("update", ours, "ms")
    yield Figure("GMapping's update", theirs if is_run else None, "ms")
    gain = theirs / ours if is_run else None
    yield Figure("faster than GMapping", gain, "×", Target(10), Target(25))


def _update_ms() -> float:
    """Charge the particles' updates with everything: also the scans between them, and loops."""
    frames, mapper = (
        load_log("intel").frames,
        Mapper(MapperParameters(particles=_PARTICLES, threads=1)),
    )
    before, updates, begun = frames[0].odometry, 0, time.thread_time()
    for stamp, odometry, scan in frames:
        mapper.update(stamp, [before, odometry], scan)
        before, updates = odometry, updates + mapper.has_just_drawn
    return 1e3 * (time.thread_time() - begun) / updates
