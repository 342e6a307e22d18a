"""`smc map` on the CARMEN logs: its errors and its cost, and localizing in its maps."""

import bz2
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks.figure import Figure, Target
from benchmarks.lidar_logs import SEEDS
from benchmarks.mapping import Cost, log_file, relation_error, smc, smoothed, statuses

_TARGETS = {"intel": (0.030, 0.020), "fr079": (0.048, 0.035)}
_INTEL_SECONDS = 2691


def measure(seeds: int | None) -> Iterator[Figure]:
    """Report the worst seed. Each run is a whole command, and they run one at a time."""
    with tempfile.TemporaryDirectory() as folder:
        out, costs = Path(folder), {}
        _idle(out)  # which may have to compile
        idle = _idle(out)
        for name, (required, aim) in _TARGETS.items():
            errors, lost, costs[name] = [], 0, []
            for seed in range(seeds or SEEDS):
                costs[name].append(smc("map", log_file(name), "--out", out, "--seed", seed))
                errors.append(relation_error(name, smoothed(out)))
                lost += _lost_in_own_map(name, out)
            targets = Target(most=required), Target(most=aim)
            yield Figure(f"{name}, relation error, worst seed", max(errors), "m", *targets)
            yield Figure(f"{name}, relation error, best seed", min(errors), "m")
            yield Figure(f"{name}, scans `lost` in its own maps", lost, "", Target(most=0))
        speed = _INTEL_SECONDS / median(cost.cpu_seconds for cost in costs["intel"])
        yield Figure("intel, real time over CPU time", speed, "×", Target(150), Target(400))
        speed = _INTEL_SECONDS / median(cost.seconds for cost in costs["intel"])
        yield Figure("intel, real time over wall time", speed, "×")
        memory = max(cost.peak_mb for cost in costs["intel"]) - idle.peak_mb
        yield Figure(
            "intel, peak memory above idle", memory, "MB", Target(most=137), Target(most=60)
        )
        yield Figure("the idle process", idle.peak_mb, "MB")
        clinic = smc("map", log_file("fr_clinic"), "--out", out)
        yield Figure("fr_clinic, peak memory", clinic.peak_mb, "MB", Target(most=1000))
        yield Figure("fr_clinic, CPU time", clinic.cpu_seconds, "s")
        yield Figure("fr_clinic, scans `lost` in its own map", _lost_in_own_map("fr_clinic", out))


def _idle(out: Path) -> Cost:
    """Map the first few scans, at which the robot stands still."""
    with bz2.open(log_file("intel"), "rt") as log:
        (out / "start.clf").write_text("".join(islice(log, 60)))
    return smc("map", out / "start.clf", "--out", out)


def _lost_in_own_map(name: str, out: Path) -> int:
    given = "--map", out / "map.yaml", "--initial-pose", 0, 0, 0
    smc("localize", log_file(name), *given, "--out", out / "localized")
    return statuses(out / "localized").count("lost")
