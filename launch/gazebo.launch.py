"""Start a Gazebo world, the bridge, an estimator, RViz2, and a driver that follows a route."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
import smc_jobs as jobs
from launch.actions import ExecuteProcess, Shutdown

# The preset of each, and the estimators that can run there, the default first.
WORLDS = {
    "warehouse": ("indoor", ("localizer", "mapper", "fastslam")),
    "quadcopter": ("drone", ("fastslam",)),
}
ARGUMENTS = {
    "world": ("warehouse", f"One of {', '.join(WORLDS)}."),
    "estimator": ("", "Empty takes the localizer in the warehouse, and fastslam elsewhere."),
    "driver": ("route", "What steers the vehicle: route, or cmd_vel for commands of your own."),
    "seed": ("0", "Seed of the sensors' noise."),
    "gui": ("true", "Show Gazebo's window; false needs no display."),
}


def nodes(given: jobs.Given) -> list[object]:
    world = jobs.chosen(given, "world", WORLDS)
    (preset, estimators), folder = WORLDS[world], jobs.SHARE / "worlds"
    estimator = jobs.chosen(given, "estimator", estimators) if given["estimator"] else estimators[0]
    words = ["gz", "sim", "-r", "--seed", given["seed"], str(folder / f"{world}.sdf")]
    words += [] if jobs.is_on(given, "gui") else ["-s", "--headless-rendering"]
    bridge = {"config_file": str(folder / f"{world}.bridge.yaml")}
    rig = {"world": world, "driver": given["driver"], "seed": int(given["seed"])}
    return [
        ExecuteProcess(cmd=words, output="screen", on_exit=Shutdown()),
        jobs.node(given, "parameter_bridge", package="ros_gz_bridge", parameters=[bridge]),
        jobs.node(given, "gazebo_rig", name="gazebo_rig", parameters=[rig]),
        *jobs.simulated_estimator(given, estimator, preset, world),
    ]


def generate_launch_description() -> object:
    return jobs.job(nodes, ARGUMENTS, **jobs.SIMULATED)
