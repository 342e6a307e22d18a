"""Odometry that resets, jumps or has a stray stamp."""

import math

import pytest
from pipeline.events import (
    assert_near,
    assert_same,
    by_time,
    driven,
    every,
    feed,
    looping,
    new_pipeline,
    ns,
    odom,
    plain_drive,
    replay,
    scan,
    static,
    tf,
)

from benchmarks.recordings import CASES, victoria_park_messages
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.pipeline.jumps import Bridge

SHIFTS = {
    "reset": driven(1500).inverse(),
    "step": Transform(0.0, 0.5),
    "yaw": driven(1500) @ Transform.planar(0, 0, 0.5) @ driven(1500).inverse(),
}


def drive(source, pose_at):
    samples = [source(ms, pose_at(ms)) for ms in range(0, 3001, 20)]
    return by_time([static()], samples, every(250, scan, 240, 2990))  # one is within the jump


def assert_like_a_clean_drive(rows, tolerance=1e-3):
    for row, clean in zip(rows, replay(drive(odom, driven))[1], strict=True):
        assert_near(row.pose, clean.pose, tolerance)


@pytest.mark.parametrize("source", [odom, tf])
@pytest.mark.parametrize("shift", SHIFTS.values(), ids=SHIFTS)
def test_a_jump_is_bridged_and_counted_and_tf_makes_up_for_it(source, shift):
    pipeline, rows = replay(
        drive(source, lambda ms: (shift if ms >= 1500 else IDENTITY) @ driven(ms))
    )
    assert_like_a_clean_drive(rows)
    assert pipeline.counters == {"odometry_jumps": 1}
    assert_near(pipeline.correction @ shift @ driven(2990), rows[-1].pose)


def test_a_jump_below_a_static_link_is_bridged():
    above = Transform.planar(3, 1, 1)
    samples = [
        tf(
            ms,
            above.inverse() @ (SHIFTS["reset"] if ms >= 1500 else IDENTITY) @ driven(ms),
            ("vio", "base_link"),
        )
        for ms in range(0, 3001, 20)
    ]
    events = by_time([static(), static("odom", "vio", above)], samples, every(250, scan, 240, 2990))
    assert_like_a_clean_drive(replay(events, odom_frame="odom")[1])


def test_one_wild_pose_is_bridged_both_ways():
    pipeline, rows = replay(drive(odom, lambda ms: Transform(99.0) if ms == 1500 else driven(ms)))
    assert_like_a_clean_drive(rows)
    assert pipeline.counters == {"odometry_jumps": 2}


@pytest.mark.parametrize("at", [1000, 2000], ids=["upright", "upside down"])
@pytest.mark.parametrize("level", [True, False])
def test_a_jump_in_flight_is_bridged_and_level_odometry_stays_level(at, level):
    shift = Transform.planar(2, 0, 1)._replace(z=-1.0) if level else looping(at).inverse()
    events = drive(odom, lambda ms: (shift if ms >= at else IDENTITY) @ looping(ms))
    pipeline, rows = replay(events, dimension=3)
    assert pipeline.counters == {"odometry_jumps": 1}
    assert_same(rows[-1].odometry, looping(2990), 5e-3)
    if level:
        up = [pose.inverse().rotate(0, 0, 1) for pose in (rows[-1].odometry, looping(2990))]
        assert math.dist(*up) < 1e-9


def test_a_restart_after_a_pause_is_not_a_drive_back_to_the_origin():
    samples = [odom(ms, Transform(min(ms / 1000, 3.0))) for ms in range(0, 9001, 20)]
    samples += every(20, odom, 12_000, 12_500, pose=IDENTITY)
    pipeline, rows = replay(by_time([static(), scan(0), scan(12_400)], samples))
    assert_near(rows[-1].pose, Transform(3.0))
    assert pipeline.counters == {"odometry_jumps": 1}


def test_the_twist_vouches_for_a_sudden_step():
    def jumps(speed):
        samples = [odom(ms, Transform(0.5 * (ms > 1000)), speed=speed) for ms in range(0, 2001, 20)]
        return replay(by_time([static(), scan(0)], samples))[0].counters["odometry_jumps"]

    assert (jumps(25.0), jumps(0.0), jumps(math.nan)) == (0, 1, 1)


def test_odometry_that_always_moves_in_leaps_is_soon_believed():
    samples = [tf(ms, Transform(ms // 500 * 2.0)) for ms in range(0, 20_001, 20)]
    pipeline, rows = replay(by_time([static(), scan(0)], samples))
    assert pipeline.counters == {"odometry_jumps": 2}
    assert rows[-1].pose.x == pytest.approx(76.0)


@pytest.mark.parametrize("source", [odom, tf])
@pytest.mark.parametrize("off", [-(10**9), -2500, 1500, 60_000, 10**9])
def test_one_stray_stamp_is_dropped_and_is_no_loop(source, off):
    stray = 1010, *source(1010 + off, driven(1010))[1:]
    pipeline, rows = replay(by_time(drive(source, driven), [stray]))
    assert rows == replay(drive(source, driven))[1]
    assert pipeline.counters == {"stray_odometry": 1}
    assert pipeline.estimator.forgotten == 0


def test_a_stamp_that_is_a_little_ahead_causes_no_jump():
    samples = [
        (ms, *odom(ms + 200 * (ms == 1000), Transform(ms / 100))[1:]) for ms in range(0, 2001, 20)
    ]
    pipeline, rows = replay(by_time([static(), scan(0), scan(2000)], samples))
    assert "odometry_jumps" not in pipeline.counters
    assert_near(rows[-1].pose, Transform(20.0))


def test_two_publishers_of_one_transform_are_named_while_both_speak():
    other = [tf(ms, Transform(4.0) @ driven(ms)) for ms in range(1010, 6000, 60)]
    events = by_time([static()], every(20, tf, end=10_000), other, every(250, scan, end=10_000))
    pipeline = new_pipeline()
    feed(pipeline, [event for event in events if event[0] < 6000])
    assert pipeline.warnings() == [
        "odometry odom -> base_link on TF leaps there and back: "
        "check that only one node publishes it"
    ]
    feed(pipeline, [event for event in events if event[0] >= 6000])
    assert not pipeline.warnings()


@pytest.mark.parametrize("source", [odom, tf])
@pytest.mark.parametrize("period", [7, 20, 60, 200])
@pytest.mark.parametrize("origin", [Transform(4.0), Transform(0.0, 0.4), SHIFTS["yaw"]])
def test_of_two_publishers_only_one_is_followed(source, period, origin):
    other = [source(ms, origin @ driven(ms)) for ms in range(1003, 2500, period) if ms % 20]
    pipeline, rows = replay(by_time(drive(source, driven), other))
    assert_like_a_clean_drive(rows, 0.02)
    assert pipeline.counters["rival_odometry"]


@pytest.mark.parametrize("origin", [IDENTITY, Transform.planar(50, -20, 2)])
def test_the_topic_stands_in_while_tf_has_stopped(origin):
    topic = [odom(ms, origin @ driven(ms)) for ms in range(0, 3001, 20)]
    events = [e for e in drive(tf, driven) if e[1] != "/tf" or not 700 < e[0] < 2300]
    pipeline, rows = replay(by_time(events, topic))
    assert_like_a_clean_drive(rows)
    assert pipeline.counters["odometry_jumps"] == (0 if origin == IDENTITY else 2)
    assert not pipeline.warnings()


def test_a_stray_first_stamp_is_no_loop():
    pipeline, rows = replay([odom(10**9), *plain_drive()])
    assert "time_jumps" not in pipeline.counters
    assert [row.stamp for row in rows if row.estimate][-1] == ns(2760)


@pytest.mark.parametrize(
    "name",
    ["euroc_V2_02", "euroc_MH_01", "starry_night", "mrclam_3", "nuscenes_0061", "victoria_park"],
)
def test_real_odometry_has_no_jumps_even_without_its_twist(name, data_folder):
    messages = (
        CASES[name](data_folder).messages if name in CASES else victoria_park_messages(data_folder)
    )
    bridge, samples = Bridge(3), [message for message in messages if message.topic == "odom"]
    for message in samples:
        p, q = message.body.pose.pose.position, message.body.pose.pose.orientation
        bridge.add(message.stamp, Transform(p.x, p.y, p.z, q.x, q.y, q.z, q.w))
    assert len(samples) > 500
    assert bridge.count == 0


@pytest.mark.parametrize("source", [odom, tf])
def test_a_recording_may_end_as_odometry_changes_its_frames(source):
    renamed = every(50, source, 1050, 4000, frames=("other", "base_link"))
    events = by_time([static()], every(50, source, end=1000), every(100, scan, 7, 1050), renamed)
    pipeline, rows = replay(events)
    assert rows[-1].stamp == ns(907)
    assert pipeline.counters["odometry_frame_changes"] == pipeline.counters["expired_scans"] == 1
