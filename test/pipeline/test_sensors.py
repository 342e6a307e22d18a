"""Several kinds of sensor at once, fiducials in TF, and six degrees of freedom."""

import math

import numpy as np
import pytest
from pipeline.events import (
    MOUNT,
    START,
    assert_near,
    assert_same,
    by_time,
    delayed,
    driven,
    every,
    feed,
    header,
    looping,
    new_pipeline,
    ns,
    odom,
    plain_drive,
    posed,
    replay,
    scan,
    static,
    tf,
    update_times,
)
from scipy.spatial.transform import Rotation

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.pipeline.parameters import PipelineParameters
from smc_localization.sim import messages as made

CAMERA = static(child="camera", pose=IDENTITY)


def event(message):
    return (message.stamp - START) // 1_000_000, message.topic, message.body


def detections(ms):
    return event(made.detections_message(ns(ms), [made.Detection((1.0, 2.0, 3.0), "7")]))


def boxes(ms):
    return event(made.boxes_message(ns(ms), [made.Box(300, 200, 20, 40, "pole")]))


def camera_info(ms, frame="camera", focal=500.0):
    intrinsics = focal, focal, 320.0, 240.0
    return event(made.camera_info_message(ns(ms), (640, 480), intrinsics, frame=frame))


def radar(ms):
    return event(made.radar_message(ns(ms), np.array([[5.0, 0.1, 0.0, -1.0, 9.0]]), frame="laser"))


def tag(ms, name="tag36h11:1", camera="camera"):
    return tf(ms, Transform(0.0, 0.0, 2.0), (camera, name))


def late(events, ms):
    return [(at + ms, *rest) for at, *rest in events]


def test_a_default_topic_that_never_speaks_is_no_fault_but_a_named_one_is():
    assert replay(plain_drive())[0].faults() == []
    pipeline, _ = replay(plain_drive(), radar_topics="front")
    (fault,) = pipeline.faults()
    assert fault.endswith("has arrived on front")
    assert pipeline.waiting_for() == ""


def test_a_named_topic_takes_over_a_default_name():
    topics = PipelineParameters(radar_topics="/points").topics()
    assert topics["/points"] == "radar_topics"
    assert "cloud_topics" not in topics.values()


@pytest.mark.parametrize(("latency", "expected"), [(300, False), (300, True), (900, False)])
def test_a_late_camera_is_used_and_the_pose_does_not_wait_for_it(latency, expected):
    frames = every(100, detections, 7, 20_000 - latency)
    streams = every(10, odom, end=20_000), every(25, scan, end=20_000), late(frames, latency)
    pipeline = new_pipeline()
    if expected:
        pipeline.expect("detections_3d")
    for ms, topic, message in by_time([static(), CAMERA], *streams):
        rows = feed(pipeline, [(ms, topic, message)])
        if topic == "scan" and ms % 10 == 0 and 2000 < ms < 19_000:
            assert not rows or rows[-1].stamp < ns(ms)
            assert pipeline.held_up() == ns(ms)
            carried = pipeline.carried(ns(ms))
            assert_near(carried.pose, driven(ms))
            assert carried.covariance[1] > latency / 1000 - 0.03
    pipeline.finish()
    used = pipeline.estimator.sensors.count("detections_3d")
    assert used == len(frames) if expected else used >= 0.95 * len(frames)
    assert update_times(pipeline) == sorted(update_times(pipeline))
    assert pipeline.faults() == []
    summary = pipeline.details()["sensor detections_3d"]
    assert summary.startswith(f"{used} used, {len(frames) - used} dropped, latency")
    assert abs(int(summary.split()[-2]) - latency) <= 10
    assert pipeline.details()["mood of detections_3d"] == "fine"


@pytest.mark.parametrize("seed", range(6))
def test_order_of_arrival_changes_nothing_for_any_mix(seed):
    names = ["tag36h11:1", "tag36h11:2", "tag36h11:3"]
    names = names[seed % 3 :] + names[: seed % 3]

    def run(names, shuffle):
        events = by_time(
            [static(), CAMERA, camera_info(0)],
            every(20, odom),
            every(100, scan, 200, 2900),
            every(70, radar, 200, 2900),
            every(150, detections, 200, 2900),
            every(60, boxes, 200, 2900),
            *(every(100, tag, at, at + 500, name=name) for name in names for at in (200, 2000)),
        )
        pipeline = new_pipeline(known_tags=names)
        for topic in "scan", "radar", "detections_3d", "detections_2d":
            pipeline.expect(topic)
        return pipeline, feed(pipeline, shuffle(events)) + pipeline.finish()

    expected, expected_rows = run(sorted(names), list)
    shuffled, rows = run(names, lambda events: delayed(events, seed, 450))
    assert rows == expected_rows
    assert repr(shuffled.estimator.updates) == repr(expected.estimator.updates)
    assert shuffled.estimator.sensors == expected.estimator.sensors
    assert len(set(shuffled.estimator.sensors)) == 5
    assert not shuffled.counters


def test_a_radar_is_told_the_motion_before_its_stamp():
    pipeline, _ = replay(by_time([static()], every(10, odom), [radar(0), radar(1000)]))
    first, second = (step for _, _, (_, _, step) in pipeline.estimator.updates)
    assert first == IDENTITY
    assert_near(second, driven(900).inverse() @ driven(1000), 1e-9)


@pytest.mark.parametrize(
    ("infos", "words"),
    [
        ([], "have not arrived"),
        ([camera_info(0, "other")], "have not"),
        ([camera_info(0, focal=0)], ""),
    ],
)
def test_boxes_without_their_camera_are_named_and_hold_nothing_up(infos, words):
    pipeline = new_pipeline()
    feed(pipeline, by_time([CAMERA, *infos], plain_drive(6000), every(100, boxes, end=6000)))
    (fault,) = pipeline.faults()
    assert fault.startswith("no usable CameraInfo on camera_info for camera, the frame of")
    assert words in fault
    assert update_times(pipeline) == list(range(10, 5980, 250))


def test_tags_are_grouped_by_camera_and_stamp_and_stay_out_of_the_buffer():
    tags = (
        tag(100, "tag36h11:2"),
        tag(100),
        tag(100),
        tag(100, "r1/tag16h5:3", "rear"),
        tag(200, "dock"),
    )
    events = by_time([CAMERA, static(child="rear")], every(20, tf), tags, [tag(300, "wheel")])
    pipeline, _ = replay(events, known_tags={"dock"})
    seen = [[name for name, _ in data] for _, _, (data, *_) in pipeline.estimator.updates]
    assert seen == [["tag36h11:1", "tag36h11:2"], ["r1/tag16h5:3"], ["dock"]]
    assert pipeline.estimator.sensors == ["TF below camera", "TF below rear", "TF below camera"]
    assert_near(pipeline.estimator.updates[1][2][1], MOUNT, 1e-12)
    assert pipeline.odometry.transforms.track("tag36h11:1") is None
    assert pipeline.odometry.frames == ("odom", "base_link")


def test_tags_that_are_static_in_the_map_or_switched_off_are_not_sightings():
    others = static("camera", "tag36h11:1"), tag(100, camera="map")
    assert not replay(by_time([CAMERA], others, every(20, odom)))[1]
    assert not replay(by_time([CAMERA, tag(100)], every(20, odom)), tag_frames="")[1]


def test_a_gap_between_tags_is_no_fault():
    pipeline = new_pipeline()
    feed(pipeline, by_time([CAMERA], every(20, odom, end=60_000), every(100, tag, end=500)))
    assert update_times(pipeline) == list(range(0, 501, 100))
    assert (pipeline.faults(), pipeline.waiting_for(), pipeline.coasting()) == ([], "", True)
    carried = pipeline.carried(ns(60_000))
    assert_near(carried.pose, driven(60_000))
    assert carried.covariance[1] == 59.5
    assert "no tag has been in TF below camera for 59.50 s" in pipeline.warnings()[0]
    feed(pipeline, [static(), scan(60_000)])
    assert not pipeline.coasting()


def test_a_sensor_without_stamps_frame_or_odometry_is_told_all_three():
    pipeline, rows = replay(every(100, scan, header=header(0, "")))
    assert not rows
    for words in "stamps on scan are zero", "have no frame_id", "no odometry":
        assert words in pipeline.waiting_for()
    with_odometry, _ = replay(by_time(every(20, odom), every(100, scan, frame="")))
    assert with_odometry.waiting_for() == "the scans on scan have no frame_id"


def test_a_base_that_odometry_misnames_is_pointed_out():
    pipeline, _ = replay(by_time([static("foot")], every(20, odom), every(100, scan)))
    assert "it hangs from foot, so check base_frame" in pipeline.waiting_for()


@pytest.mark.parametrize("source", [odom, tf])
def test_nothing_is_flattened_in_six_degrees_of_freedom(source):
    given = Transform(1.0, 2.0, 3.0, *Rotation.from_rotvec((2.0, -1.0, 0.5)).as_quat())
    covariance = np.diag([1.0, 2, 3, 4, 5, 6]) + 0.1
    click = 1000, "initialpose", posed(ns(1000), "map", given, covariance.ravel())
    samples = [source(ms, looping(ms)) for ms in range(0, 4001, 20)]
    events = by_time([static(), click], samples, every(200, scan, end=4000))
    pipeline, rows = replay(events, dimension=3)
    carry = given @ looping(1000).inverse()
    for row in rows:
        ms = (row.stamp - START) // 1_000_000
        assert_same(row.odometry, looping(ms))
        assert_same(
            row.pose, carry @ looping(ms) if ms >= 1000 else looping(0).inverse() @ looping(ms)
        )
    assert_same(pipeline.correction, carry)
    np.testing.assert_array_equal(pipeline.estimator.given, [covariance])
    assert pipeline.counters == {"initial_poses": 1}
    linear, angular = pipeline.odometry.twist()
    np.testing.assert_allclose(angular, (0, -math.pi / 2, 0), atol=1e-6)
    assert math.hypot(*linear) == pytest.approx(math.pi, rel=1e-3)


@pytest.mark.parametrize("angles", [(0.3, math.pi / 2, -1.0), (math.pi, 0.0, 2.0)])
def test_initial_pose_takes_angles_or_a_quaternion(angles):
    expected = Transform(1.0, 2.0, 3.0, *Rotation.from_euler("xyz", angles).as_quat())
    for numbers in (1, 2, 3, *angles), expected:
        pipeline = new_pipeline(3, initial_pose=" ".join(map(str, numbers)))
        assert_same(pipeline.estimator.pose, expected)
        assert pipeline.estimator.given[0].shape == (6, 6)


def test_an_initial_pose_beyond_any_map_is_refused():
    with pytest.raises(InputError, match="within 100,000 km"):
        new_pipeline(2, initial_pose="1e300 0 0")


def test_odometry_in_a_frame_called_map_is_renamed_and_its_echo_ignored():
    mavros = every(20, odom, frames=("map", "base_link"))
    echo = late(every(20, tf, start=20), 1)
    pipeline, rows = replay(by_time([static()], mavros, echo, every(250, scan, 10, 2980)))
    assert rows == replay(plain_drive())[1]
    assert (pipeline.odometry.frames, pipeline.odometry.source) == (("odom", "base_link"), "topic")
    assert pipeline.odometry.relayed()[0] == "base_link"
    assert not pipeline.odometry.base_hangs_from_map
    feed(pipeline, [tf(3000, frames=("map", "base_link"))])
    assert pipeline.odometry.base_hangs_from_map
    kept, _ = replay(by_time([static()], mavros, every(250, scan)), map_frame="site")
    assert (kept.odometry.frames, kept.odometry.relayed()) == (("map", "base_link"), None)


@pytest.mark.parametrize("clicked", [False, True])
def test_an_initial_pose_is_carried_to_a_tag_that_is_seen_long_after(clicked):
    given, tag = Transform.planar(3, 4, 1), ("camera", "tag36h11:1")
    events = by_time([static(child="camera")], every(20, tf, end=31_000), [tf(30_000, MOUNT, tag)])
    if clicked:
        early = [tf(100, MOUNT, tag), (2000, "initialpose", posed(ns(2000), "map", given))]
        events = by_time(events, early)
    pipeline, _ = replay(events, initial_pose="3 4 1")
    way = driven(2000 if clicked else 0).inverse() @ driven(30_000)
    assert_near(pipeline.estimator.pose, given @ way)


def test_a_clock_that_is_ahead_is_named_beside_a_sensor_that_works():
    ahead = [(ms, *scan(ms + 300_000, "rear")[1:]) for ms in range(0, 3000, 100)]
    pipeline = new_pipeline(scan_topics="scan,rear")
    front = every(100, scan, sweep=0.15)  # so that one of these is always waiting
    assert len(feed(pipeline, by_time([static()], every(20, odom), front, ahead))) > 10
    (fault,) = pipeline.faults()
    assert "the stamps on rear are 300.00 s ahead of odometry's" in fault
