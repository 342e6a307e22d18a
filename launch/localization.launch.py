"""Localize in an occupancy map, in place of nav2_bringup's localization_launch.py."""

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
import smc_jobs as jobs

ARGUMENTS = {
    "use_lifecycle_manager": ("false", "Start Nav2's lifecycle manager for the node."),
    "use_respawn": ("false", "Start the node again if it crashes."),
}


def nodes(given: jobs.Given) -> list[object]:
    server = jobs.sections(given["params_file"]).get("map_server", "")
    served = re.search(r"""^ +yaml_filename: *["']?([^"'#\n]*)""", server, re.MULTILINE)
    own = {**given, "map": given["map"] or (served[1].strip() if served else "")}
    managers = []
    if jobs.is_on(given, "use_lifecycle_manager"):
        own["autostart"] = "false"
        values = {name: jobs.is_on(given, name) for name in ("autostart", "use_sim_time")}
        more = {"package": "nav2_lifecycle_manager", "name": "lifecycle_manager_localization"}
        more["parameters"] = [values | {"node_names": ["amcl"]}]
        managers.append(jobs.node(given, "lifecycle_manager", **more))
    respawn = jobs.is_on(given, "use_respawn")
    return jobs.estimator(own, "localizer", respawn=respawn, respawn_delay=2.0) + managers


def generate_launch_description() -> object:
    return jobs.job(nodes, ARGUMENTS, use_sim_time="false", autostart="true")
