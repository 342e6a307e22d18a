"""Drive through a scene of the built-in simulator: localize in the warehouse, map the others."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
import smc_jobs as jobs

PRESETS = {
    **dict.fromkeys(("park", "car_park", "town", "ring_road", "trail"), "car"),
    **dict.fromkeys(("hall", "warehouse", "offices"), "indoor"),
    **dict.fromkeys(("drone", "drone_tags"), "drone"),
}
ARGUMENTS = {
    "scene": ("park", f"One of {', '.join(PRESETS)}."),
    "seed": ("0", "Seed of the simulation."),
    "driver": ("route", "What steers the vehicle: route or cmd_vel."),
    "speed": ("1.0", "Simulated seconds per second."),
    "landmarks": ("", "The same as map."),
}


def nodes(given: jobs.Given) -> list[object]:
    scene = jobs.chosen(given, "scene", PRESETS)
    # The map begins where the first scan is used, and the truth where the drive does.
    values = {"scene": scene, "driver": given["driver"], "wait_for_estimator": True}
    values |= {"seed": int(given["seed"]), "speed": float(given["speed"])}
    estimator = {"warehouse": "localizer", "offices": "mapper"}.get(scene, "fastslam")
    return [
        jobs.node(given, "simulator", name="simulator", parameters=[values]),
        *jobs.simulated_estimator(given, estimator, PRESETS[scene], scene),
    ]


def generate_launch_description() -> object:
    return jobs.job(nodes, ARGUMENTS, **jobs.SIMULATED)
