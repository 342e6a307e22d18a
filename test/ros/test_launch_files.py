"""The launch files and their RViz2 configurations. test/gazebo has gazebo.launch.py."""

import math

import pytest
from ament_index_python.packages import get_packages_with_prefixes
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from ros.heard import as_transform, corrections, distance, pose_of
from ros.launcher import launch
from ros.views import in_place_of_rviz, shown
from tf2_msgs.msg import TFMessage

from benchmarks.probe import PREFIX, Probe, node_command
from smc_localization.base.parameter_files import read_parameters
from smc_localization.pipeline.messages import stamp_of
from smc_localization.sim.scenes import SCENES, scene_named
from smc_localization.sim.simulation import Simulation

MAP = PREFIX / "share/smc_localization/maps/warehouse.yaml"


def parameters(probe, *names, node="fastslam"):
    response = probe.call(f"{node}/get_parameters", GetParameters, names=names)
    return [parameter_value_to_python(value) for value in response.values]


def simulate(probe, **values):
    moves = f"__ns:={probe.node.get_namespace()}", "/tf:=tf", "/tf_static:=tf_static"
    probe.start(node_command("simulator", **values) + [w for move in moves for w in ("-r", move)])


def error_under_way(probe):
    """Return the error of a pose some metres from the start."""
    truth = probe.listen("ground_truth", PoseStamped)
    probe.until(lambda: truth and probe.poses and stamp_of(probe.poses[-1]) > stamp_of(truth[0]))
    probe.until(lambda: probe.status == "tracking" and truth[-1].pose.position.x > 3)
    last = probe.poses[-1]
    probe.until(lambda: stamp_of(truth[-1]) >= stamp_of(last))
    true = min(truth, key=lambda item: abs(stamp_of(item) - stamp_of(last))).pose
    return distance(pose_of(last), as_transform(true.position, true.orientation))


@pytest.mark.parametrize(
    ("scene", "node", "pose", "own"),
    [
        ("park", "fastslam", "pose", {"scan", "landmarks"}),
        ("drone", "fastslam", "pose", {"landmarks"}),
        ("warehouse", "amcl", "amcl_pose", {"scan", "map"}),
        ("offices", "mapper", "pose", {"scan", "map"}),
    ],
)
def test_the_demo_tracks_in_a_namespace_and_rviz_would_hear_all_it_shows(scene, node, pose, own):
    with Probe("robot", pose) as probe:
        transforms, rviz = probe.listen("tf", TFMessage), in_place_of_rviz(probe.folder)
        launch(probe, "demo.launch.py", rviz, scene=scene, namespace="robot", speed=2)
        assert error_under_way(probe) < 0.5
        probe.until(
            lambda: {m.transforms[0].header.frame_id for m in transforms} == {"map", "odom"}
        )
        preset = read_parameters(scene_named(scene).preset, node)
        assert parameters(probe, "use_sim_time", *preset, node=node) == [True, *preset.values()]
        heard = shown(probe)
        assert heard.keys() >= {pose, "path", "particle_marker", "status_marker", *own}
        probe.until(lambda: heard["status_marker"][-1].text.startswith("tracking ESS "))
        assert not list(probe.folder.rglob("amcl.json")), "a simulation has saved its pose"


def test_a_car_and_a_drone_with_the_same_frames_keep_apart_in_namespaces():
    with Probe("car") as car, Probe("drone") as drone:
        stray = car.listen("/tf", TFMessage)
        launch(car, "fastslam.launch.py", namespace="car", preset="car")
        launch(drone, "drone.launch.py", namespace="/drone", odom_topic="/drone/odom")
        simulate(car, scene="park", wait_for_estimator=True)
        simulate(drone, scene="drone", wait_for_estimator=True, mavros=True)
        assert error_under_way(car) < 0.3
        assert error_under_way(drone) < 0.3
        assert parameters(drone, "motion_model", "odom_topic") == ["flying", "/drone/odom"]
        assert not stray


def prefixed(message, prefix):
    for item in getattr(message.body, "transforms", [message.body]):
        item.header.frame_id = prefix + item.header.frame_id
        if hasattr(item, "child_frame_id"):
            item.child_frame_id = prefix + item.child_frame_id
    return message


def test_two_robots_with_prefixed_frames_share_tf_and_the_map_frame():
    with Probe("a", "amcl_pose") as first, Probe("b", "amcl_pose") as second:
        robots = {"a": (first, 0.0), "b": (second, 62.0)}
        drives = {
            n: Simulation(scene_named("warehouse"), start=at) for n, (_, at) in robots.items()
        }
        first.listen("/tf", TFMessage)
        for name, (probe, _) in robots.items():
            launch(probe, "localization.launch.py", namespace=name, shared_tf="true", map=MAP)

        def drive():
            for name, (probe, _) in robots.items():
                for message in drives[name].step(
                    None if first.poses and second.poses else (0, 0, 0)
                ):
                    probe.publish(prefixed(message, f"{name}/"))
            second.spin(0.01)

        first.until(lambda: first.status == second.status == "tracking", drive)
        first.until(lambda: drives["a"].pose.x > 2, drive)
        for name, (probe, _) in robots.items():
            sent = [item for item in corrections(first) if item.child_frame_id == f"{name}/odom"]
            correction = as_transform(sent[-1].transform.translation, sent[-1].transform.rotation)
            assert distance(correction @ drives[name].odometer.pose, drives[name].pose) < 0.15
            assert probe.status == "tracking"
        assert {item.child_frame_id for item in corrections(first)} == {"a/odom", "b/odom"}


@pytest.mark.parametrize(
    ("file", "arguments", "message"),
    [
        ("demo.launch.py", {"scene": "moon"}, "scene must be one of"),
        ("gazebo.launch.py", {"world": "quadcopter", "estimator": "localizer"}, "one of fastslam"),
        ("fastslam.launch.py", {"params_file": "missing.yaml"}, "no parameter file missing.yaml"),
        ("fastslam.launch.py", {"preset": "truck"}, "preset must be one of car, drone, indoor"),
        ("drone.launch.py", {"params_file": MAP}, "and ros__parameters below it"),
        ("localization.launch.py", {"rviz": "maybe"}, "rviz must be one of true, false"),
    ],
)
def test_a_wrong_argument_is_named(probe, file, arguments, message):
    process = launch(probe, file, **arguments)
    assert process.wait()
    assert message in process.output
    assert "scene" not in arguments or all(scene in process.output for scene in SCENES)


def test_without_rviz_the_nodes_run_all_the_same(probe):
    if "rviz2" in get_packages_with_prefixes():
        pytest.skip("RViz2 is installed")
    process = launch(probe, "fastslam.launch.py", rviz="true", autostart="false")
    assert parameters(probe, "autostart") == [False]
    probe.until(lambda: "RViz2 is not installed" in process.output)


def test_arguments_go_on_top_of_the_file_and_the_file_on_top_of_the_preset(probe):
    file = probe.folder / "mine.yaml"
    own = "fastslam:\r\n  ros__parameters:\r\n    autostart: true\r\n    pole_diameter: 3\r\n"
    file.write_text(f"\ufeff{own}/**:\r\n  ros__parameters:\r\n    pole_diameter: 2\r\n", "utf-8")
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
        simulate(probe, scene="warehouse", driver="cmd_vel")
        probe.until(lambda: probe.status == "tracking" and probe.poses)
        found = probe.poses[-1].pose.pose.position
        assert math.hypot(found.x, found.y) < 0.05
        names = ["max_particles", "initial_pose.x"]
        values = probe.call("amcl/get_parameters", GetParameters, names=names).values
        assert [parameter_value_to_python(value) for value in values] == [1234, 0.1]


def test_mapping_saves_to_the_file_that_map_names(probe):
    launch(probe, "mapping.launch.py", map="office.yaml")
    file = probe.folder.resolve() / "office.yaml"
    assert parameters(probe, "save_path", node="mapper") == [str(file)]


def test_localization_leaves_the_start_to_a_manager_if_asked(probe):
    (probe.folder / "nav2.yaml").write_text("amcl:\n  ros__parameters:\n    autostart_node: true\n")
    launch(probe, "localization.launch.py", params_file="nav2.yaml", autostart="false")
    state = probe.call("amcl/get_state", GetState).current_state
    assert state.id == State.PRIMARY_STATE_UNCONFIGURED
