"""Make an occupancy map from a lidar and odometry, and save it to the file that `map` names."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
import smc_jobs as jobs


def generate_launch_description() -> object:
    return jobs.job(lambda given: jobs.estimator(given, "mapper"), {})
