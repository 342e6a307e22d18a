"""The launch files, under the launcher that test/ros_env/run has found."""

import math
import os

import pytest
import yaml
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from support import unavailable
from tf2_msgs.msg import TFMessage

from benchmarks.probe import PREFIX, Probe, node_command
from smc_localization.base.parameter_files import read_parameters
from smc_localization.pipeline.messages import stamp_of
from smc_localization.sim.scenes import scene_named


def launch(probe, file, **arguments):
    if "SMC_LAUNCH" not in os.environ:
        unavailable("neither ros2 launch nor play_launch works here")
    words = (f"{name}:={value}" for name, value in arguments.items())
    return probe.start([*os.environ["SMC_LAUNCH"].split(), "smc_localization", file, *words])


def parameters(probe, *names):
    response = probe.call("fastslam/get_parameters", GetParameters, names=names)
    return [parameter_value_to_python(value) for value in response.values]


@pytest.mark.parametrize("scene", ["park", "hall"])
def test_the_demo_tracks_the_simulator_in_a_namespace(scene):
    with Probe("robot") as probe:
        truth, transforms = probe.listen("ground_truth", PoseStamped), probe.listen("tf", TFMessage)
        launch(probe, "demo.launch.py", scene=scene, namespace="robot", speed=2, rviz="false")
        probe.until(
            lambda: truth and probe.poses and stamp_of(probe.poses[-1]) > stamp_of(truth[0])
        )
        probe.until(lambda: probe.poses[-1].pose.pose.position.x > 3)
        last = probe.poses[-1]
        probe.until(lambda: stamp_of(truth[-1]) >= stamp_of(last))
        (true,) = (item.pose.position for item in truth if stamp_of(item) == stamp_of(last))
        found = last.pose.pose.position
        assert math.hypot(found.x - true.x, found.y - true.y) < 0.5
        probe.until(
            lambda: {m.transforms[0].header.frame_id for m in transforms} == {"map", "odom"}
        )
        preset = read_parameters(scene_named(scene).preset, "fastslam")
        assert parameters(probe, "use_sim_time", *preset) == [True, *preset.values()]

        config = yaml.safe_load(
            (PREFIX / "share/smc_localization/config/fastslam.rviz").read_text()
        )
        for display in config["Visualization Manager"]["Displays"]:
            if "Topic" in display:
                topic = f"/robot/{display['Topic']['Value']}"
                assert probe.node.count_publishers(topic), topic


def test_arguments_go_on_top_of_the_file_and_the_file_on_top_of_the_preset(probe):
    file = probe.folder / "mine.yaml"
    file.write_text("/**:\n  ros__parameters:\n    autostart: true\n    pole_diameter: 3\n")
    arguments = {"preset": "car", "params_file": file.name, "landmarks": "old.json"}
    launch(probe, "fastslam.launch.py", autostart="false", **arguments)
    values = parameters(probe, "motion_model", "pole_diameter", "landmarks", "use_sim_time")
    assert values == ["car", 3.0, str(probe.folder.resolve() / "old.json"), False]
    state = probe.call("fastslam/get_state", GetState).current_state
    assert state.id == State.PRIMARY_STATE_UNCONFIGURED


def test_localization_takes_a_nav2_file_in_a_namespace_and_starts_by_itself():
    with Probe("robot", "amcl_pose") as probe:
        (probe.folder / "nav2.yaml").write_text(
            "amcl:\n  ros__parameters:\n    alpha1: 0.1\n    set_initial_pose: true\n"
            "    initial_pose: {x: 0.1, y: 0.0, yaw: 0.0}\n    max_particles: 1234\n"
            "map_server:\n  ros__parameters:\n"
            f"    yaml_filename: {PREFIX}/share/smc_localization/maps/warehouse.yaml\n"
            "planner_server:\n  ros__parameters:\n    max_particles: 7\n"
        )
        launch(probe, "localization.launch.py", namespace="robot", params_file="nav2.yaml")
        moves = ["-r", "__ns:=/robot", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        probe.start(node_command("simulator", scene="warehouse", driver="cmd_vel") + moves)
        probe.until(lambda: probe.status == "tracking" and probe.poses)
        found = probe.poses[-1].pose.pose.position
        assert math.hypot(found.x, found.y) < 0.05
        names = ["max_particles", "initial_pose.x"]
        values = probe.call("amcl/get_parameters", GetParameters, names=names).values
        assert [parameter_value_to_python(value) for value in values] == [1234, 0.1]


def test_localization_leaves_the_start_to_a_manager_if_asked(probe):
    (probe.folder / "nav2.yaml").write_text("amcl:\n  ros__parameters:\n    autostart_node: true\n")
    launch(probe, "localization.launch.py", params_file="nav2.yaml", autostart="false")
    state = probe.call("amcl/get_state", GetState).current_state
    assert state.id == State.PRIMARY_STATE_UNCONFIGURED
