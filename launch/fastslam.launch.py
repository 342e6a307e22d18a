"""Map landmarks from a vehicle, or localize it among those of a saved map."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
import smc_jobs as jobs

PRESETS = sorted(file.stem for file in (jobs.SHARE / "config").glob("*.yaml"))
ARGUMENTS = {
    "preset": ("indoor", "Parameters for a kind of platform: indoor, car or drone."),
    "landmarks": ("", "The same as map."),
}


def nodes(given: jobs.Given) -> list[object]:
    return jobs.estimator(given, "fastslam", jobs.chosen(given, "preset", PRESETS))


def generate_launch_description() -> object:
    return jobs.job(nodes, ARGUMENTS)
