"""Both worlds, headless, with the real nodes. Each test prints its figures."""

import pytest
from gazebo.journey import Journey
from ros.manager import Manager

from benchmarks.probe import Probe


def test_the_localizer_finds_the_robot_and_finds_it_again_after_a_teleport():
    with Probe(pose_topic="amcl_pose") as probe:
        journey = Journey(probe, "warehouse", autostart="false")
        journey.teleport(30.0)  # from the map's origin, which might be a lucky guess
        manager = Manager(probe, "amcl")
        assert manager.change("configure")
        assert manager.change("activate")
        probe.until(lambda: probe.poses)
        started = journey.now
        journey.drive(60.0)
        found, taken = journey.when("tracking"), journey.now
        assert found, journey.changes
        error = journey.error(probe.poses, found, taken)
        drift = journey.error(journey.odometry, found, taken, aligned=True)
        print(f"\ntracking after {journey.travelled(started, found):.2f} m, then {error:.3f} m RMS")
        print(f"odometry {drift:.2f} m RMS after the best fit")
        assert error <= 0.05
        assert drift > 0.3
        assert not journey.when("lost")

        put_down = journey.teleport(12.0)
        journey.drive(15.0)
        lost = journey.when("lost", taken)
        again = lost and journey.when("tracking", lost)
        assert again, journey.changes
        way, worst = journey.travelled(put_down, again), journey.errors(probe.poses, again).max()
        print(f"lost after {journey.travelled(put_down, lost):.2f} m, tracking after {way:.2f} m")
        print(f"then {worst:.3f} m off at most")
        assert way <= 3.0
        assert worst <= 0.15
        assert not journey.when("lost", again + 1)


@pytest.mark.parametrize(
    ("world", "sensors"),
    [("warehouse", ["scan", "detections_3d", "radar"]), ("quadcopter", ["detections_3d"])],
)
def test_fastslam_maps_a_loop(world, sensors):
    with Probe("robot") as probe:
        journey = Journey(probe, world, estimator="fastslam", namespace="robot")
        probe.until(lambda: probe.poses)
        journey.drive(1.1 * journey.route.length)
        error, drift = (journey.error(m, aligned=True) for m in (probe.poses, journey.odometry))
        print(f"\n{error:.3f} m RMS after the best fit; odometry {drift:.2f} m")
        print(
            f"as they are: {journey.error(probe.poses):.3f}, {journey.error(journey.odometry):.2f}"
        )
        assert error <= min(0.15, drift / 3)
        assert len(probe.poses) > 5 * journey.route.length / journey.route.speed
        assert {f"sensor {topic}" for topic in sensors} <= probe.diagnosis.keys()
        assert not journey.when("lost")
