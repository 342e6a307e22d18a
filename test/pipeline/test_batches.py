"""A replay runs its updates in batches and a node runs each at once. Both give the same rows."""

from copy import copy

import numpy as np
import pytest
from pipeline import faults
from pipeline.events import feed
from pipeline.faults import ALL, SCAN, SECOND, Drive
from pipeline.test_faults import PIPELINES

from smc_localization.offline.damage import DamageError
from smc_localization.offline.journal import Journal
from smc_localization.offline.replay import replay
from smc_localization.offline.topics import topics_of
from smc_localization.pipeline.interruption import Interruption


def listed_backwards(scan):
    scan.ranges, scan.intensities = scan.ranges[::-1], scan.intensities[::-1]
    scan.angle_min, scan.angle_increment = scan.angle_max, -scan.angle_increment


def eventful(drive):
    """With beams against their order, wheels that spin, a silent lidar and a clock that loops."""
    messages = drive.go(12, faults.on(SCAN, listed_backwards))
    last = next(message.body for message in reversed(messages) if message.topic == "scan")

    def frozen(scan):
        listed_backwards(scan)
        scan.ranges, scan.intensities = copy(last.ranges), copy(last.intensities)

    messages += drive.go(2, faults.on(SCAN, frozen)) + drive.go(1, faults.without(SCAN))
    return messages + drive.go(1) + drive.go(1, faults.shifted(ALL, -9 * SECOND))


def replayed(pipeline, messages, interruption):
    journal, bodies = Journal(), [(message.topic, message.body) for message in messages]
    replay(bodies, topics_of(messages), pipeline, journal, interruption)
    return journal.trajectory().poses


@pytest.mark.parametrize("name", PIPELINES)
def test_batches_change_no_pose(name):
    drive = Drive()
    live, batched = (PIPELINES[name](initial_pose=drive.initial_pose) for _ in range(2))
    messages, rows, said = eventful(drive), [], set()
    for topic, _, stamp, body in messages:
        rows += feed(live, [(stamp, topic, body)])
        said |= {*live.warnings()}
    poses = [row.pose for row in rows + live.finish()]
    np.testing.assert_array_equal(replayed(batched, messages, Interruption()), poses)
    assert live.counters["time_jumps"] == 1
    if name != "fastslam":
        assert any("stuck" in warning for warning in said)
        assert "last to first" in str(live.details())


def test_a_signal_stops_a_batch_at_once():
    drive, interruption, estimates = Drive(), Interruption(), []
    pipeline = PIPELINES["localizer"](initial_pose=drive.initial_pose)

    def signal_at_the_tenth(*arguments, update=pipeline.estimator.update):
        estimates.append(update(*arguments))
        interruption.signal = 2 * (len(estimates) >= 10)
        return estimates[-1]

    pipeline.estimator.update = signal_at_the_tenth
    poses = replayed(pipeline, drive.go(9), interruption)
    assert len(estimates) == 10
    assert tuple(poses[-1]) == estimates[-1].pose
    assert pipeline.details()["sensor scan"].startswith("10 used")


def test_an_update_that_fails_loses_no_row_of_its_batch():
    drive, journal, estimates = Drive(), Journal(), []
    pipeline = PIPELINES["localizer"](initial_pose=drive.initial_pose)

    def fail_at_the_fortieth(*arguments, update=pipeline.estimator.update):
        if len(estimates) == 39:
            raise MemoryError
        estimates.append(update(*arguments))
        return estimates[-1]

    pipeline.estimator.update = fail_at_the_fortieth
    messages = drive.go(9)
    bodies = [(message.topic, message.body) for message in messages]
    with pytest.raises(MemoryError):
        replay(bodies, topics_of(messages), pipeline, journal, Interruption())
    assert journal.updates()[0].tolist() == [estimate.stamp for estimate in estimates]


def test_messages_read_ahead_of_damage_are_used():
    drive, whole, cut = Drive(), Journal(), Journal()
    messages = drive.go(4)
    bodies, topics = [(message.topic, message.body) for message in messages], topics_of(messages)
    first, second = (PIPELINES["localizer"](initial_pose=drive.initial_pose) for _ in range(2))

    def damaged():
        yield from bodies
        raise DamageError("cut")

    replay(bodies, topics, first, whole, Interruption())
    with pytest.raises(DamageError):
        replay(damaged(), topics, second, cut, Interruption())
    np.testing.assert_array_equal(cut.trajectory().poses, whole.trajectory().poses)


@pytest.mark.parametrize("odometry", ["tf", "topic"])
def test_idling_delays_no_row(odometry):
    drive = Drive()
    values = {"initial_pose": drive.initial_pose, "odom_source": odometry}
    idling, eager = (PIPELINES["localizer"](**values) for _ in range(2))
    eager.schedule = lambda: eager._schedule.advance(final=False)
    for topic, _, stamp, body in eventful(drive):
        ours, soonest = (feed(pipeline, [(stamp, topic, body)]) for pipeline in (idling, eager))
        assert [row[:2] for row in ours] == [row[:2] for row in soonest]
    assert idling.counters == eager.counters


@pytest.mark.parametrize("pause", [3.0, 3.3, 3.7])
def test_a_pause_is_noted_with_its_whole_length(pause):
    drive, journal = Drive(), Journal()
    pipeline = PIPELINES["localizer"](initial_pose=drive.initial_pose)
    messages = drive.go(6) + drive.go(pause, faults.without(SCAN)) + drive.go(2)
    bodies = [(message.topic, message.body) for message in messages]
    replay(bodies, topics_of(messages), pipeline, journal, Interruption())
    *_, (_, last) = journal.passing_faults()
    assert float(last.split()[-2]) == pytest.approx(pause + 0.1, abs=0.11)
