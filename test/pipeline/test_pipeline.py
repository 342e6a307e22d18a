"""The pipeline's rules, seen through an estimator that notes what it is given."""

import math
from itertools import pairwise

import numpy as np
import pytest
from pipeline.events import (
    MOUNT,
    START,
    assert_near,
    by_time,
    delayed,
    driven,
    every,
    feed,
    header,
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

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.pipeline.frames import Frames
from smc_localization.pipeline.parameters import PipelineParameters
from smc_localization.pipeline.sensors import MOST_QUEUED
from smc_localization.pipeline.trail import LONGEST_PATH


def test_motion_is_interpolated_to_the_exact_stamp_of_each_scan():
    pipeline, _ = replay(plain_drive())
    updates = pipeline.estimator.updates
    assert [stamp for stamp, *_ in updates] == [ns(ms) for ms in range(10, 2980, 250)]
    assert len(updates[0][1]) == 1
    for (_, before, _), (stamp, path, (_, mount, sweep)) in pairwise(updates):
        assert path[0] == before[-1]
        assert_near(path[-1], driven((stamp - START) / 1e6))
        assert_near(mount, MOUNT, 1e-12)
        assert sweep == IDENTITY
    assert not pipeline.counters
    assert pipeline.waiting_for() == ""


def test_rows_come_at_every_scan_and_ten_times_a_second_to_the_end_of_odometry():
    events = by_time([static()], every(20, odom, end=30_000), [scan(10), scan(260), scan(20_010)])
    pipeline, rows = replay(events)
    steps = np.diff([row.stamp for row in rows])
    assert 0 < steps.min() <= steps.max() <= 100_000_000
    assert rows[-1].stamp > ns(29_900)
    assert [row.stamp for row in rows if row.estimate] == [ns(10), ns(260), ns(20_010)]
    for row in rows:
        assert_near(row.pose, driven(10).inverse() @ driven((row.stamp - START) / 1e6), 2e-3)
        assert_near(pipeline.correction @ row.odometry, row.pose, 1e-9)


def test_no_rows_are_invented_in_a_gap_of_odometry():
    year = 365 * 86_400_000
    later = by_time(every(20, odom, year, year + 500), [scan(year + 400)])
    _, rows = replay(plain_drive() + later)
    assert not [row for row in rows if ns(3000) < row.stamp < ns(year)]
    assert [row.stamp for row in rows if row.estimate][-1] == ns(year + 400)


@pytest.mark.parametrize(
    ("moves", "period", "used"), [(True, 20, 0), (False, 20, 3), (True, 3000, 3)]
)
def test_scans_in_an_unusual_gap_of_odometry_are_used_only_at_rest(moves, period, used):
    before, after = (
        every(period, odom, end=3000),
        [odom(ms, None if moves else driven(3000)) for ms in (6000, 6020)],
    )
    pipeline, _ = replay(by_time([static()], before, after, every(500, scan, 4000, 5000)))
    assert (len(update_times(pipeline)), pipeline.counters["expired_scans"]) == (used, 3 - used)


@pytest.mark.parametrize("sources", [(odom,), (tf,), (odom, tf)])
@pytest.mark.parametrize("seed", range(8))
def test_order_of_arrival_changes_nothing(sources, seed):
    click = 1000, "initialpose", posed(ns(1500), "map", Transform.planar(5, 6, 1))
    events = by_time(
        [static(), static(child="rear", pose=IDENTITY), click],
        *(every(20, source) for source in sources),
        every(100, scan, 10, topic="front", sweep=0.09, mark=1.0),
        every(150, scan, 10, topic="rear", frame="rear", mark=2.0),
    )
    expected, expected_rows = replay(events, scan_topics="front,rear")
    shuffled, rows = replay(delayed(events, seed, 450), scan_topics="rear, front")
    assert rows == expected_rows
    assert shuffled.estimator.updates == expected.estimator.updates
    order = [(stamp, mark) for stamp, _, (mark, *_) in shuffled.estimator.updates]
    assert order == sorted(order)
    assert len(order) == 30 + 20


def test_sweep_is_the_motion_from_the_first_beam_to_the_last():
    pipeline = new_pipeline()
    assert not feed(pipeline, [static(), *every(20, odom, end=180), scan(100, sweep=0.1)])
    feed(pipeline, [odom(200), odom(220)])
    ((_, _, (_, _, sweep)),) = pipeline.estimator.updates
    assert_near(sweep, driven(100).inverse() @ driven(200), 1e-6)


def test_a_lone_sensor_is_released_as_soon_as_odometry_reaches_it():
    rows = feed(new_pipeline(), [static(), odom(0), odom(20), scan(20)])
    assert [row.stamp for row in rows] == [ns(20)]


def test_a_silent_sensor_is_named_and_no_longer_waited_for():
    pipeline = new_pipeline(scan_topics="a,b")
    streams = every(100, scan, end=6000, topic="a"), every(100, scan, end=1000, topic="b")
    feed(pipeline, by_time([static()], every(20, odom, end=6000), *streams))
    assert update_times(pipeline)[-1] == 6000
    assert pipeline.faults() == ["no scan has arrived on b for 5.00 s"]
    assert pipeline.waiting_for() == ""


def test_a_scan_that_misses_the_bound_is_dropped_and_counted():
    pipeline = new_pipeline(scan_topics="a,b")
    feed(pipeline, by_time([static()], every(20, odom), every(100, scan, topic="a")))
    feed(pipeline, [scan(1050, "b")])
    assert 1050 not in update_times(pipeline)
    assert pipeline.counters == {"late_scans": 1}


def test_a_sensor_without_a_mount_does_not_hold_up_the_others():
    streams = every(100, scan, end=6000, topic="a"), every(100, scan, 0, 6000, topic="b", frame="x")
    pipeline = new_pipeline(scan_topics="a,b")
    feed(pipeline, by_time([static()], every(20, odom, end=6000), *streams))
    assert update_times(pipeline) == list(range(0, 6001, 100))
    assert pipeline.faults() == [
        "TF has no transform from base_link to x, the frame of b: publish its mount on /tf_static"
    ]


def test_a_mount_that_comes_seconds_late_loses_no_scan():
    events = by_time([static(ms=2000)], every(20, odom), every(250, scan, 10, 2980))
    assert replay(events)[1] == replay(plain_drive())[1]


def test_a_moving_mount_is_interpolated_and_not_taken_for_odometry():
    turret = [tf(ms, Transform.planar(0, 0, ms / 1e4), ("base_link", "laser")) for ms in (0, 600)]
    pipeline, _ = replay([*turret, scan(300), *every(20, odom, end=600)])
    assert pipeline.odometry.frames == Frames("odom", "base_link")
    assert_near(pipeline.estimator.updates[0][2][1], Transform.planar(0, 0, 0.03), 1e-9)


def test_repeated_and_backward_stamps_are_dropped_and_counted():
    events, astray = plain_drive(), Transform.planar(9, 9, 1)
    middle = events.index(next(event for event in events if event[0] > 1020))
    zero = scan(0, header=header(0, "laser"))
    events[middle:middle] = [scan(1010), scan(1009), zero, odom(1020, astray), odom(1019, astray)]
    pipeline, rows = replay(events)
    assert rows == replay(plain_drive())[1]
    assert pipeline.estimator.forgotten == 0
    assert pipeline.counters == {
        "repeated_scans": 1,
        "backward_scans": 2,
        "repeated_odometry": 1,
        "backward_odometry": 1,
    }


@pytest.mark.parametrize("sources", [(odom,), (tf,), (odom, tf)])
def test_every_lap_of_a_looping_bag_is_used(sources):
    streams = (every(20, source, end=15_000) for source in sources)
    lap = by_time([static()], *streams, every(250, scan, 10, 15_000))
    pipeline, _ = replay(lap * 3)
    assert update_times(pipeline) == list(range(10, 15_000, 250)) * 3
    assert pipeline.estimator.forgotten == pipeline.counters["time_jumps"] == 2
    assert [len(path) for _, path, _ in pipeline.estimator.updates].count(1) == 3


@pytest.mark.parametrize("source", [odom, tf])
def test_poses_that_are_not_numbers_are_dropped_and_long_quaternions_mended(source):
    def spoilt(ms):
        pose = driven(ms)
        if ms % 500 == 100:
            return source(ms, pose._replace(x=math.nan))
        if ms % 500 == 200:
            return source(ms, pose._replace(qz=0.0, qw=0.0))
        return source(ms, pose._replace(qz=3 * pose.qz, qw=3 * pose.qw))

    pipeline, rows = replay(by_time([static()], every(20, spoilt), every(250, scan, 10, 2980)))
    for row, clean in zip(rows, replay(plain_drive())[1], strict=True):
        assert_near(row.pose, clean.pose)
    assert pipeline.counters == {"invalid_poses": 12, "normalised_rotations": 139}


@pytest.mark.parametrize(
    "changes",
    [{"angle_min": math.nan}, {"angle_increment": 0.0}, {"ranges": np.ones(100_001)}],
)
def test_unusable_scans_are_dropped_and_named(changes):
    pipeline, rows = replay([static(), odom(0), odom(20), scan(10, **changes)])
    assert not rows
    assert pipeline.counters == {"invalid_scans": 1}
    assert "the messages on scan have unusable" in pipeline.waiting_for()


def sideways(ms):
    return odom(ms, Transform.planar(7, -ms / 1000, 0))


def test_tf_is_preferred_to_a_topic_that_disagrees_unless_told_otherwise():
    events = by_time([static()], every(20, sideways), every(20, tf), every(250, scan, 10, 2980))
    assert replay(events)[1] == replay(plain_drive())[1]
    assert_near(replay(events, odom_source="topic")[1][-1].odometry, Transform(7, -2.96))
    assert not replay(plain_drive(), odom_source="tf")[1]


def test_tf_that_starts_late_with_another_origin_takes_over_without_a_jump():
    origin = Transform.planar(50, -20, 2)
    late = [tf(ms, origin @ driven(ms)) for ms in range(1000, 3001, 20)]
    pipeline, rows = replay(by_time(plain_drive(), late))
    assert pipeline.odometry.source == "tf"
    for row, clean in zip(rows, replay(plain_drive())[1], strict=True):
        assert_near(row.pose, clean.pose, 1e-9)
        assert_near(row.odometry, clean.odometry, 1e-9)
    assert_near(pipeline.correction @ origin @ driven(2960), rows[-1].pose)


@pytest.mark.parametrize("names", [("/r1/odom", "/r1/foot"), ("drift", "foot")])
def test_frames_are_found_in_tf_whatever_their_names(names):
    events = by_time(
        [static(names[1], "/body", IDENTITY), static("body", "/laser")],
        every(20, tf, frames=names),
        every(20, tf, frames=("body", "wheel")),
        every(20, tf, frames=("/map", names[0]), pose=Transform(3, 4)),
        every(250, scan, 10, 2980, frame="/laser"),
    )
    pipeline, rows = replay(events)
    assert pipeline.odometry.frames == tuple(name.lstrip("/") for name in names)
    assert rows == replay(plain_drive())[1]


@pytest.mark.parametrize("source", [odom, tf])
def test_another_robot_s_odometry_does_not_take_over_when_ours_stops(source):
    theirs = every(20, source, 100, 9000, frames=("r2/odom", "r2/base_link"))
    pipeline = new_pipeline()
    feed(pipeline, by_time([static()], every(20, source), theirs, every(250, scan, end=9000)))
    assert (pipeline.odometry.frames, pipeline.estimator.forgotten) == (("odom", "base_link"), 0)
    assert "has stopped" in pipeline.waiting_for()


def test_another_localizer_s_pose_of_the_base_is_not_taken_for_odometry():
    other = every(20, tf, frames=("map", "base_link"), pose=Transform(3, 4))
    assert replay(by_time(other, plain_drive()))[1] == replay(plain_drive())[1]


def test_ambiguous_frames_are_listed_and_a_parameter_settles_them():
    links = every(20, tf, frames=("a", "b")), every(20, tf, frames=("b", "base_link"))
    events = by_time([static()], *links, every(250, scan))
    pipeline, rows = replay(events)
    assert not rows
    assert "could be b -> base_link or a -> b: set odom_frame" in pipeline.waiting_for()
    assert replay(events, odom_frame="/b")[0].odometry.frames == Frames("b", "base_link")


def test_base_frame_may_be_another_than_the_topic_s():
    offset = Transform.planar(1, 0, 0.5)
    pipeline, rows = replay([static(child="axle", pose=offset), *plain_drive()], base_frame="axle")
    assert_near(rows[0].odometry, driven(10) @ offset)
    assert_near(pipeline.estimator.updates[0][2][1], offset.inverse() @ MOUNT, 1e-9)


@pytest.mark.parametrize(("stamp", "since"), [(ns(400), 400), (0, 1010), (ns(10**9), 1010)])
def test_odometry_since_an_initial_pose_is_added(stamp, since):
    given = Transform.planar(10, 20, 1)
    covariance = np.diag([1.0, 2, 3, 4, 5, 6]).ravel()
    click = 1000, "initialpose", posed(stamp, "/map", given, covariance)
    pipeline, rows = replay(by_time(plain_drive(), [click]))
    assert_near(rows[-1].pose, given @ driven(since).inverse() @ rows[-1].odometry)
    np.testing.assert_array_equal(pipeline.estimator.given, [np.diag([1, 2, 6])])


def test_bad_initial_poses_are_refused_and_bad_covariances_mean_unknown():
    pipeline = new_pipeline()
    assert "it is in odom, not map" in pipeline.add_initial_pose(posed(0, "odom", IDENTITY))
    assert pipeline.add_initial_pose(posed(0, "map", Transform(math.inf)))
    for value in (math.nan, -1.0):
        assert not pipeline.add_initial_pose(posed(0, "map", IDENTITY, [value] * 36))
    feed(pipeline, plain_drive())
    np.testing.assert_array_equal(pipeline.estimator.given, np.zeros((2, 3, 3)))


def test_reset_starts_a_new_estimator_at_the_initial_pose_and_keeps_the_mount():
    pipeline = new_pipeline(initial_pose=" 1, 2\t0.5")
    feed(pipeline, plain_drive())
    pipeline.reset()
    (row,) = feed(pipeline, [odom(3020), scan(3010)])
    assert update_times(pipeline) == [3010]
    assert_near(row.pose, Transform.planar(1, 2, 0.5), 1e-9)


@pytest.mark.parametrize(
    ("streams", "words"),
    [
        ([every(20, odom)], "no scan has arrived on scan"),
        ([[static()], every(100, scan)], "nothing usable has arrived on odom, and TF has no"),
        ([every(20, odom), every(100, scan)], "no transform from base_link to laser"),
        ([every(20, odom), every(100, scan, frame="")], "the scans on scan have no frame_id"),
        ([every(20, odom), every(100, scan, header=header(0, "laser"))], "on scan are zero"),
    ],
)
def test_waiting_for_names_what_is_missing(streams, words):
    pipeline = new_pipeline()
    assert not feed(pipeline, by_time(*streams))
    assert words in pipeline.waiting_for()
    assert not pipeline.finish()
    assert words in pipeline.waiting_for()


@pytest.mark.parametrize(("offset", "words"), [(120, "120.00 s ahead of"), (-90, "90.00 s behind")])
def test_waiting_for_gives_the_offset_between_clocks(offset, words):
    scans = [(ms, *scan(ms + offset * 1000)[1:]) for ms in range(0, 3001, 100)]
    pipeline, rows = replay(by_time([static()], every(20, odom), scans))
    assert not rows
    assert f"the stamps on scan are {words} odometry's on odom" in pipeline.waiting_for()


def test_queues_and_the_path_are_bounded():
    pipeline = new_pipeline()
    feed(pipeline, [static(), *every(1, scan, end=1999)])
    assert pipeline.counters["expired_scans"] == 2000 - MOST_QUEUED
    feed(pipeline, [*every(500, odom, end=1_000_000), scan(1_000_000)])
    _, path, _ = pipeline.estimator.updates[-1]
    assert LONGEST_PATH // 2 < len(path) <= LONGEST_PATH + 1
    assert path[0] == pipeline.estimator.updates[-2][1][-1]


@pytest.mark.parametrize(
    "values",
    [
        {"initial_pose": "1 2"},
        {"initial_pose": "1 2 nan"},
        {"initial_pose": "here"},
        {"tag_frames": "tag("},
        {"cloud_topics": "a", "scan_topics": "/a"},
        {"initial_pose": "0 0 0 0 0 0 0"},
        {"map_frame": "/"},
        {"base_frame": "map"},
    ],
)
def test_bad_parameters_are_named(values):
    with pytest.raises(InputError, match=f"parameter {next(iter(values))} must"):
        PipelineParameters(**values)
