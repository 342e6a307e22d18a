"""Both worlds, headless, with the real nodes. Each test prints its figures."""

import numpy as np
import pytest
from gazebo.journey import SEED, Journey
from ros.views import in_place_of_rviz, shown

from benchmarks.probe import Probe


def test_the_localizer_finds_the_robot_and_finds_it_again_after_teleports():
    with Probe(pose_topic="amcl_pose") as probe:
        journey = Journey(probe, "warehouse", autostart="false")
        # Not at the map's origin, which might be a lucky guess.
        start, *leaps = np.random.default_rng(SEED).uniform(10, journey.route.length - 20, 6)
        started, found = journey.start_blind(start)
        error = journey.error(probe.poses, found)
        drift = journey.error(journey.odometry, found, aligned=True)
        print(f"\ntracking after {journey.travelled(started, found):.2f} m, then {error:.3f} m RMS")
        print(f"odometry {drift:.2f} m RMS after the best fit")
        assert error <= 0.05
        assert drift > 0.3
        assert not journey.when("lost")
        ways = [way_to_recover(journey, journey.along + leap) for leap in leaps]
        print("lost, and tracking in the right place after", np.round(ways, 2), "m")
        assert max(ways) <= 3.0


def way_to_recover(journey, along):
    """Teleport. Return the way until it has been lost, and is tracking in the right place."""
    taken, put_down = journey.now, journey.teleport(along)
    journey.drive(8.0)
    lost = [at for status, at in journey.changes if status == "lost" and at >= taken]
    again = lost and journey.when("tracking", lost[-1])
    if not again or journey.errors(journey.probe.poses, again).max() > 0.15:
        return np.inf
    return journey.travelled(put_down, again)


@pytest.mark.parametrize(
    ("world", "sensors"),
    [("warehouse", ["scan", "detections_3d", "radar"]), ("quadcopter", ["detections_3d"])],
)
def test_fastslam_maps_a_loop(world, sensors):
    with Probe("robot") as probe:
        rviz = {"rviz": "true", "environment": in_place_of_rviz(probe.folder)}
        journey = Journey(probe, world, estimator="fastslam", namespace="robot", **rviz)
        probe.until(lambda: probe.poses)
        journey.drive(1.1 * journey.route.length)
        error, drift = (journey.error(m, aligned=True) for m in (probe.poses, journey.odometry))
        print(f"\n{error:.3f} m RMS after the best fit; odometry {drift:.2f} m")
        print(
            f"as they are: {journey.error(probe.poses):.3f}, {journey.error(journey.odometry):.2f}"
        )
        assert error <= min(0.15, drift / 3)
        assert len(probe.poses) > 5 * journey.route.length / journey.route.speed
        assert {f"sensor robot/{topic}" for topic in sensors} <= probe.diagnosis.keys()
        assert not journey.when("lost")
        assert shown(probe)["landmarks"][-1].markers[0].points
