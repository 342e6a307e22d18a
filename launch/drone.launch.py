"""Map landmarks from a drone in six degrees of freedom, or localize it among surveyed ones."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
import smc_jobs as jobs

ARGUMENTS = {"odom_topic": ("", "Such as /mavros/local_position/odom; empty: params_file's.")}


def nodes(given: jobs.Given) -> list[object]:
    values = {"odom_topic": given["odom_topic"]} if given["odom_topic"] else {}
    return jobs.estimator(given, "fastslam", "drone", values)


def generate_launch_description() -> object:
    return jobs.job(nodes, ARGUMENTS)
