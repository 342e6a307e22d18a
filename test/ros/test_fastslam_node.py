"""The fastslam node as its own process, over DDS."""

import signal
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav_msgs.msg import Path as PathMessage
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros.heard import as_transform, corrections, distance, pose_of, truth_at
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float32
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from benchmarks.live import latency_ms, seconds_to_first_pose
from benchmarks.probe import Probe, node_command
from benchmarks.recordings import victoria_park_messages
from smc_localization.base.parameter_files import format_parameters, read_parameters
from smc_localization.geometry.transform import Transform
from smc_localization.maps.landmark_file import LandmarkMap, read_landmarks, write_landmarks
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.ros.conversion import set_pose, set_time
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

SECOND = 10**9


@pytest.fixture
def simulation():
    return Simulation(scene_named("park"), seed=1)


def drive(simulation, seconds, without=()):
    steps = range(round(seconds * SECOND / simulation.period_ns))
    return [m for _ in steps for m in simulation.step() if m.topic not in without]


def start(probe, **parameters):
    process = probe.start(node_command("fastslam", "car", **parameters))
    probe.connect()
    return process


def replayed(messages, **parameters):
    settings = FastSlamSettings.from_values(read_parameters("car", "fastslam") | parameters)
    pipeline, rows = FastSlamPipeline(settings), []
    for message in messages:
        if message.topic == "scan":
            pipeline.add_message("scan", message.body)
        elif message.topic == "odom":
            pipeline.add_odometry(message.body)
        elif message.topic.startswith("/tf"):
            pipeline.add_transforms(message.body, message.topic == "/tf_static")
        rows += pipeline.release()
    return [row for row in rows if row.estimate]


def assert_equals_replay(poses, rows):
    assert [stamp_of(message) for message in poses] == [row.stamp for row in rows]
    assert [pose_of(message) for message in poses] == [row.pose for row in rows]
    np.testing.assert_array_equal(
        [np.reshape(m.pose.covariance, (6, 6))[[0, 1, 5]][:, [0, 1, 5]] for m in poses],
        [row.estimate.covariance for row in rows],
    )


def change_state(probe, transition):
    return probe.call("fastslam/change_state", ChangeState, transition=Transition(id=transition))


def state(probe):
    return probe.call("fastslam/get_state", GetState).current_state.id


def set_parameter(probe, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return probe.call("fastslam/set_parameters", SetParameters, parameters=parameters).results[0]


def save(probe):
    return probe.call("fastslam/save_map", Trigger)


@pytest.mark.parametrize("without", [(), ("odom",), ("/tf",)], ids=["both", "tf", "topic"])
def test_it_gives_the_estimates_of_a_replay(probe, simulation, without):
    messages = drive(simulation, 15)
    start(probe, seed=7)
    probe.deliver(message for message in messages if message.topic not in without)
    assert len(probe.poses) == 150
    assert_equals_replay(probe.poses, replayed(messages, seed=7))
    source = "topic" if "/tf" in without else "tf"
    probe.until(lambda: probe.diagnosis.get("odometry") == f"odom -> base_link from {source}")


def test_it_gives_the_estimates_of_a_replay_on_victoria_park(probe, data_folder):
    messages = list(
        takewhile(lambda m: m.stamp < 120 * SECOND, victoria_park_messages(data_folder))
    )
    start(probe)
    probe.deliver(messages)
    assert len(probe.poses) > 500
    assert_equals_replay(probe.poses, replayed(messages))


def test_what_it_publishes(probe, simulation):
    particles, ess = probe.listen("particles", PoseArray), probe.listen("ess", Float32)
    paths, markers = probe.listen("path", PathMessage), probe.listen("landmarks", MarkerArray)
    probe.listen("/tf", TFMessage)
    process = start(probe, particles=50, transform_tolerance=1)
    messages = drive(simulation, 5)
    probe.deliver(messages)

    def go_on():
        messages.extend(more := drive(simulation, 0.1))
        probe.deliver(more)

    probe.until(lambda: paths and len(paths[-1].poses) > 10 and markers[-1:], go_on)
    probe.until(lambda: markers[-1].markers[0].points, go_on)
    probe.until(lambda: probe.diagnosis["level"] == DiagnosticStatus.OK, go_on)
    assert probe.diagnosis["particles"] == "50"
    rows = replayed(messages, particles=50)
    probe.until(lambda: len(ess) == len(rows) and stamp_of(particles[-1]) == rows[-1].stamp)
    np.testing.assert_allclose([m.data for m in ess], [r.estimate.ess for r in rows], rtol=1e-6)
    assert len(particles[-1].poses) == 50
    centre = np.mean([(p.position.x, p.position.y) for p in particles[-1].poses], axis=0)
    assert distance(centre, rows[-1].pose) < 0.5
    poses = {row.stamp: row.pose for row in rows}
    for item in paths[-1].poses:
        assert (item.pose.position.x, item.pose.position.y) == poses[stamp_of(item)][:2]
    trees = simulation.scene.landmarks
    misses = [np.hypot(*(trees - (p.x, p.y)).T).min() for p in markers[-1].markers[0].points]
    assert np.median(misses) < 0.5

    # With no new scan, map -> odom goes on at the stamps of odometry, dated ahead.
    probe.deliver(drive(simulation, 0.1, without=("scan",)))
    probe.until(lambda: stamp_of(corrections(probe)[-1]) > messages[-1].stamp + SECOND)
    stamps, last = [stamp_of(item) for item in corrections(probe)], corrections(probe)[-1]
    assert stamps == sorted(set(stamps))
    assert last.child_frame_id == "odom"
    correction = as_transform(last.transform.translation, last.transform.rotation)
    np.testing.assert_allclose(correction @ rows[-1].odometry, rows[-1].pose, atol=1e-9)
    assert process.stop(signal.SIGTERM) == 0
    assert "Traceback" not in process.output


def test_it_says_what_it_waits_for_without_flooding_the_log(probe, simulation):
    process = probe.start(node_command("fastslam", "car", use_sim_time=True))
    clock, clocks = Clock(), probe.node.create_publisher(Clock, "/clock", qos.NEWEST)

    def until_it_says(words, without, scan_offset=0):
        def sense():
            for message in drive(simulation, 0.05, without):
                if message.topic == "scan":
                    set_time(message.body.header.stamp, message.stamp + scan_offset)
                probe.publish(message)

        probe.until(lambda: words in probe.diagnosis["message"] and words in process.output, sense)
        probe.until(lambda: probe.status)
        assert (probe.status, probe.diagnosis["level"]) == ("waiting", DiagnosticStatus.WARN)

    simulation.step()  # the mount is never sent
    until_it_says("no scan has arrived on scan", ("scan", "odom", "/tf"))
    until_it_says("nothing usable has arrived on odom", ("odom", "/tf"))
    until_it_says("no transform from base_link to laser", ())
    until_it_says("s ahead of odometry's on TF", (), scan_offset=300 * SECOND)
    assert process.output.count("s ahead of odometry's") == 1
    assert not probe.poses

    # All that was said without /clock. With it, diagnostics carry the simulated time.
    set_time(clock.clock, 42 * SECOND)
    diagnostics = probe.heard["/diagnostics"]
    probe.until(lambda: stamp_of(diagnostics[-1]) == 42 * SECOND, lambda: clocks.publish(clock))


@pytest.mark.parametrize("silent", [("scan",), ("scan", "odom", "/tf")], ids=["lidar", "all"])
def test_silence_ends_tracking_and_tf_until_scans_return(probe, simulation, silent):
    probe.listen("/tf", TFMessage)
    process = start(probe)
    probe.deliver(drive(simulation, 2))
    probe.until(lambda: corrections(probe))

    def go_on():
        probe.deliver(drive(simulation, 0.025, silent))

    probe.until(lambda: probe.diagnosis["level"] == DiagnosticStatus.ERROR, go_on)
    probe.until(lambda: probe.status == "waiting")
    assert "arrived on scan for" in probe.diagnosis["message"]
    probe.until(lambda: "arrived on scan for" in process.output, go_on)
    lapsed = simulation.stamp + SECOND
    probe.deliver(drive(simulation, 2, without=("scan",)))
    resumed = simulation.stamp
    probe.deliver(drive(simulation, 0.5))
    probe.until(lambda: stamp_of(corrections(probe)[-1]) > resumed + SECOND // 2)
    assert not [item for item in corrections(probe) if lapsed < stamp_of(item) < resumed]
    probe.until(lambda: probe.status == "tracking", lambda: probe.deliver(drive(simulation, 0.1)))
    probe.until(lambda: "]: tracking" in process.output.rpartition("arrived on scan for")[2])


def test_lifecycle_and_parameter_changes(probe, simulation):
    process = probe.start(node_command("fastslam", "car", autostart=False, landmarks="none.json"))
    probe.until(lambda: "not been activated" in probe.diagnosis["message"])
    assert state(probe) == State.PRIMARY_STATE_UNCONFIGURED
    assert not change_state(probe, Transition.TRANSITION_ACTIVATE).success
    assert not save(probe).success
    assert probe.call("fastslam/reset", Trigger).message == "the node is not configured"
    assert not change_state(probe, Transition.TRANSITION_CONFIGURE).success
    assert "none.json" in process.output
    assert "must be a whole number" in set_parameter(probe, "seed", -1).reason
    assert set_parameter(probe, "landmarks", "").successful

    messages = drive(simulation, 2)
    for seed in (5, 6):
        assert set_parameter(probe, "seed", seed).successful
        assert change_state(probe, Transition.TRANSITION_CONFIGURE).success
        assert "clean up the node first" in set_parameter(probe, "seed", 9).reason
        assert change_state(probe, Transition.TRANSITION_ACTIVATE).success
        probe.connect()
        probe.poses.clear()
        probe.deliver(messages)
        assert_equals_replay(probe.poses, replayed(messages, seed=seed))
        assert change_state(probe, Transition.TRANSITION_DEACTIVATE).success
        probe.until(lambda: probe.status == "waiting")
        assert change_state(probe, Transition.TRANSITION_CLEANUP).success
    assert change_state(probe, Transition.TRANSITION_UNCONFIGURED_SHUTDOWN).success
    assert process.stop() == 0
    assert "Traceback" not in process.output


def test_an_inactive_node_uses_no_scans_but_follows_odometry(probe, simulation):
    start(probe)
    probe.deliver(drive(simulation, 3.05))
    assert change_state(probe, Transition.TRANSITION_DEACTIVATE).success
    for message in drive(simulation, 1):
        probe.publish(message)
    probe.spin(1.0)
    assert len(probe.poses) == 31
    assert change_state(probe, Transition.TRANSITION_ACTIVATE).success
    probe.deliver(messages := drive(simulation, 1))
    assert distance(pose_of(probe.poses[-1]), truth_at(messages, stamp_of(probe.poses[-1]))) < 0.5


def test_saving_never_replaces_another_map_and_reset_starts_anew(probe, simulation):
    precious = probe.folder / "landmarks.json"
    precious.write_text("another map")
    start(probe, save_period=0.0)
    assert (save(probe).success, save(probe).message) == (
        False,
        "there are no landmarks to save yet",
    )
    probe.deliver(drive(simulation, 6.05))
    first = Path(save(probe).message)
    assert first.name == "landmarks-2.json"
    assert save(probe).message == str(first)
    trees, saved = simulation.scene.landmarks, first.read_text()
    misses = [np.hypot(*(trees - point).T).min() for point in read_landmarks(first).positions]
    assert len(misses) > 5
    assert np.median(misses) < 0.5

    assert probe.call("fastslam/reset", Trigger).success
    probe.poses.clear()
    probe.deliver(drive(simulation, 3))
    assert distance(pose_of(probe.poses[0]), (0, 0)) < 0.01
    assert Path(save(probe).message).name == "landmarks-3.json"
    assert (precious.read_text(), first.read_text()) == ("another map", saved)

    assert set_parameter(probe, "replace_map", True).successful
    assert save(probe).success
    assert len(read_landmarks(precious).ids)
    assert set_parameter(probe, "save_path", str(precious / "below.json")).successful
    assert "cannot" in save(probe).message


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_saves_when_it_is_stopped(probe, simulation, ending):
    process = start(probe, save_period=1000.0)
    probe.deliver(drive(simulation, 3))
    assert not list(probe.folder.glob("*.json"))
    assert process.stop(ending) == 0
    assert len(read_landmarks(probe.folder / "landmarks.json").ids) > 2


def test_it_saves_as_it_goes_but_not_over_an_edited_file_nor_when_localizing(probe, simulation):
    process, first = start(probe, save_period=0.2), probe.folder / "landmarks.json"
    probe.deliver(drive(simulation, 3))
    probe.until(first.exists)
    assert set_parameter(probe, "save_period", 0.0).successful
    assert save(probe).success  # nothing is under way after this
    first.write_text(edited := first.read_text() + "\n")
    assert set_parameter(probe, "save_period", 0.2).successful
    probe.deliver(drive(simulation, 1))
    probe.until((second := probe.folder / "landmarks-2.json").exists)
    assert process.stop(signal.SIGKILL)
    assert first.read_text() == edited
    assert len(read_landmarks(second).ids) > 2

    process = start(probe, landmarks=first, mapping=False, initial_pose="0 0 0", save_period=0.2)
    probe.deliver(drive(Simulation(simulation.scene), 3))
    assert process.stop() == 0
    assert sorted(probe.folder.glob("*.json")) == [second, first]


def test_in_a_loaded_map_tf_is_withheld_until_initialpose_ends_the_search(probe, simulation):
    # The same wood twice over, so that no scan can tell which of the two this is.
    trees, shift = simulation.scene.landmarks, Transform(1000.0, 0.0)
    positions = np.vstack([trees, trees + shift[:2]])
    covariances = np.tile(0.01 * np.eye(2), (len(positions), 1, 1))
    path = probe.folder / "two woods.json"
    write_landmarks(path, LandmarkMap.of(np.arange(len(positions)), positions, covariances))
    clicks = probe.node.create_publisher(PoseWithCovarianceStamped, "initialpose", qos.STREAM)
    probe.listen("/tf", TFMessage)
    process = start(probe, landmarks=path, mapping=False, publish_tf="tracking")
    messages = []

    def go_on():
        messages.extend(more := drive(simulation, 0.1))
        probe.deliver(more)

    probe.until(lambda: probe.diagnosis["message"].startswith("searching"), go_on)
    assert probe.diagnosis["level"] == DiagnosticStatus.ERROR
    assert probe.poses
    assert not corrections(probe)

    click = PoseWithCovarianceStamped()
    click.header.frame_id = "odom"
    probe.until(lambda: "it is in odom, not map" in process.output, lambda: clicks.publish(click))
    click.header.frame_id, stamp = "map", stamp_of(probe.poses[-1])
    set_time(click.header.stamp, stamp)
    set_pose(
        click.pose.pose.position, click.pose.pose.orientation, shift @ truth_at(messages, stamp)
    )
    clicks.publish(click)
    probe.until(lambda: probe.status == "tracking" and corrections(probe), go_on)
    last = probe.poses[-1]
    assert distance(pose_of(last), shift @ truth_at(messages, stamp_of(last))) < 0.5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-p", "partcles:=10"], "unknown parameter partcles; did you mean particles?"),
        (["-p", "max_wait:=-1.0"], "parameter max_wait must be a number from 0 to 4"),
        (["-p", "scan_topics:=sc@n"], "sc@n"),
        (["-p", "odom_topic:=/corrected_odom"], "must not be corrected_odom, the node's output"),
        (["-p", "landmarks:=damaged.json"], "damaged.json"),
        (["--params-file", "missing.yaml"], "missing.yaml"),
        (["--", "seed=3"], "unexpected argument seed=3"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(probe, words, message):
    (probe.folder / "damaged.json").write_text('{"landmarks": [')
    process = probe.start([*node_command("fastslam"), *words])
    assert process.wait() == 2
    (line,) = (line for line in process.output.splitlines() if line.startswith("smc: error: "))
    assert message in line
    assert "Traceback" not in process.output


@pytest.mark.parametrize("managed", [False, True])
def test_compiling_is_announced_and_a_signal_cuts_it_short(probe, managed):
    command = node_command("fastslam", autostart=not managed)
    process = probe.start(command, NUMBA_CACHE_DIR=str(probe.folder))
    if managed:
        client = probe.node.create_client(ChangeState, "fastslam/change_state")
        probe.until(client.service_is_ready)
        configure = Transition(id=Transition.TRANSITION_CONFIGURE)
        client.call_async(ChangeState.Request(transition=configure))
    probe.until(lambda: "Compiling the kernels" in process.output)
    assert process.stop(signal.SIGTERM) == 0
    assert "Traceback" not in process.output
    assert len(list(probe.folder.rglob("*.nbc"))) < 10  # of dozens of kernels


def test_the_benchmarks_measure_something(simulation):
    standing = [m for _ in range(40) for m in simulation.step((0.0, 0.0, 0.0))]
    assert 20 <= len(latency_ms(standing + drive(simulation, 4))) <= 40
    assert seconds_to_first_pose(cold=False) > 0


def test_it_takes_a_replay_s_parameter_file_as_an_editor_may_save_it(probe, simulation):
    values = read_parameters("car", "fastslam") | {"seed": 4, "initial_pose": "1 -2 0.5"}
    text = format_parameters(FastSlamSettings.from_values(values).values() | {"body_reach": 3})
    file = probe.folder / "my params.yaml"
    file.write_text(f"# edited\n\n{text}", encoding="utf-8-sig", newline="\r\n")
    probe.start([*node_command("fastslam"), "--params-file", str(file)])
    probe.connect()
    probe.deliver(messages := drive(simulation, 2))
    assert_equals_replay(probe.poses, replayed(messages, **values | {"body_reach": 3.0}))
    assert distance(pose_of(probe.poses[0]), (1, -2)) < 0.01


def test_it_reads_a_leading_zero_as_a_replay_does(probe):
    file = probe.folder / "padded.yaml"
    file.write_text(
        "/**:\n  ros__parameters:\n    max_wait: 060\nother:\n  ros__parameters: {a: [01, 8]}"
    )
    for words in ["--params-file", str(file)], ["-p", "max_wait:=060"]:
        process = probe.start([*node_command("fastslam"), *words])
        assert process.wait() == 2
        assert "from 0 to 4, not 60" in process.output
    file.write_text("max_wait: 060")
    process = probe.start([*node_command("fastslam"), "--params-file", str(file)])
    assert process.wait() == 2
    assert str(file) in process.output.rpartition("smc: error: ")[2]


def test_it_names_topics_with_their_namespace_and_remapping():
    with Probe("robot") as probe:
        rules = "__ns:=/robot", "odom:=wheels", "scan:=points", "points:=roof"
        probe.start([*node_command("fastslam"), *(w for rule in rules for w in ("-r", rule))])
        probe.until(lambda: "has arrived" in probe.diagnosis["message"])
        message = probe.diagnosis["message"]
        for name in "points", "roof", "wheels":
            assert f"has arrived on /robot/{name}" in message
        assert "radar" not in message, "a default topic may be silent, also in a namespace"
        (heard,) = probe.node.get_subscriptions_info_by_topic("points")
        assert heard.topic_type == "sensor_msgs/msg/LaserScan"
