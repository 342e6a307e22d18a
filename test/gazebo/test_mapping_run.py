"""Map the warehouse, save, start everything again, and localize in that map without a pose."""

from gazebo.journey import Journey
from std_srvs.srv import Trigger

from benchmarks.probe import Probe


def test_the_localizer_finds_the_robot_in_the_mappers_map(tmp_path):
    file = tmp_path / "warehouse.yaml"
    with Probe() as probe:
        journey = Journey(probe, "warehouse", estimator="mapper", map=file)
        probe.until(lambda: probe.poses)
        journey.drive(1.1 * journey.route.length)
        error, drift = (journey.error(m, aligned=True) for m in (probe.poses, journey.odometry))
        print(f"\nmapping: {error:.3f} m RMS after the best fit; odometry {drift:.2f} m")
        assert error <= min(0.15, drift / 3)
        assert not journey.when("lost")
        assert probe.call("mapper/save_map", Trigger).message == str(file)

    with Probe(pose_topic="amcl_pose") as probe:
        journey = Journey(probe, "warehouse", map=file, autostart="false")
        started, found = journey.start_blind(30.0)  # the map's origin might be a lucky guess
        # The map's frame is the pose at the mapper's first scan, so it is not quite the world's.
        error, offset = (journey.error(probe.poses, found, aligned=a) for a in (True, False))
        print(f"tracking after {journey.travelled(started, found):.2f} m, then {error:.3f} m RMS")
        print(f"after the best fit, and {offset:.3f} m without")
        assert error <= 0.05
        assert offset <= 1.0
        assert not journey.when("lost")
