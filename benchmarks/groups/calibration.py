"""Whether a calibration's intervals hold the truth, on drives with a scale error of 5 %."""

from collections.abc import Iterator

import numpy as np

from benchmarks.calibrations import of_scene
from benchmarks.figure import Figure, Target


def measure(seeds: int | None) -> Iterator[Figure]:
    """Each seed has its own layout and errors. The hall has landmarks, the warehouse a map."""
    for scene in ("hall", "warehouse"):
        runs = [of_scene(scene, seed) for seed in range(seeds or 20)]
        for name in runs[0][1]:
            low, high, true = np.array([(*c.findings[name][1:3], t[name]) for c, t in runs]).T
            inside = 100 * np.mean((low <= true) & (true <= high))
            yield Figure(f"{scene}, {name} inside its 95 % interval", inside, "%", Target(85))
            if name == "distance_scale":
                widest = 50 * np.max((high - low) / true)
                yield Figure(f"{scene}, its widest interval, ±", widest, "%", Target(most=1))
        reliable = np.mean([calibration.chains.reliable for calibration, _ in runs])
        yield Figure(f"{scene}, runs whose chains agree", 100 * reliable, "%")
