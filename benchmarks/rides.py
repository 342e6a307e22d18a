"""A robot's lidar in the simulated hall, with any odometry, through each estimator's pipeline."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings
from smc_localization.pipeline.localizer import LocalizerPipeline, LocalizerSettings
from smc_localization.pipeline.mapper import MapperPipeline, MapperSettings
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.trail import Output
from smc_localization.sim import crowd, messages, rigs
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import START_NS
from smc_localization.sim.vehicle import twist_of
from smc_localization.sim.world import World

JOBS = ("fastslam", "localizer", "mapper")
HALL = scene_named("hall")
PERIOD = 0.2  # seconds between scans
_LIDAR = replace(rigs.ROBOT_LIDAR, sweep_seconds=0.0)

Sweep = tuple[Floats, Floats]  # ranges and intensities


def pipeline_for(
    job: str, start: Transform = IDENTITY, grid: OccupancyGrid | None = None, **values: object
) -> Pipeline:
    """Return a job's pipeline, whose robot sets off from the hall's origin at `start`."""
    values |= {"initial_pose": f"{start.x!r} {start.y!r} {start.yaw!r}", "threads": 1}
    if job == "fastslam":
        return FastSlamPipeline(FastSlamSettings.from_values(values))
    if job == "mapper":
        return MapperPipeline(MapperSettings.from_values(values))
    if grid is None:
        grid = hall_map()
        corner = start @ Transform.planar(*grid.origin)
        grid = replace(grid, origin=(corner.x, corner.y, corner.yaw))
    return LocalizerPipeline(LocalizerSettings.from_values(values), grid)


def hall_map() -> OccupancyGrid:
    """Return the floor plan with the pillars, each as a polygon."""
    x, y, radii, _ = HALL.world.circles.T
    rims = (x + 1j * y)[:, None] + np.outer(radii, np.exp(1j * np.linspace(0.0, 2 * np.pi, 17)))
    starts, ends = rims[:, :-1].ravel(), rims[:, 1:].ravel()
    sides = np.column_stack([starts.real, starts.imag, ends.real, ends.imag, np.ones(len(ends))])
    return floor_plan(replace(HALL.world, segments=np.vstack([HALL.world.segments, sides])))


def sweeps(poses: Iterable[Transform], seed: int = 0, world: World = HALL.world) -> list[Sweep]:
    """Return the scan at each pose, a period apart, with people walking the hall's route."""
    random, people = np.random.default_rng(seed), crowd.Crowd(HALL.route)
    people.add(crowd.PERSON, HALL.passers_by, HALL.footpath, random)
    return [
        _LIDAR.scan(world, people.at(k * PERIOD).circles, pose, IDENTITY, random)
        for k, pose in enumerate(poses)
    ]


def reckoned(steps: Iterable[Transform], seed: int = 0) -> Iterator[Transform]:
    """Yield odometry's pose at the start, and after each true step."""
    odometer = rigs.ROBOT.odometer(np.random.default_rng(seed))
    yield odometer.pose
    for step in steps:
        odometer.advance(twist_of(step, PERIOD), PERIOD, IDENTITY)
        yield odometer.pose


def ride_messages(
    odometry: Iterable[Transform], scans: Iterable[Sweep], period: float, start: int = START_NS
) -> Iterator[messages.Message]:
    """Yield the mount, and then odometry and a scan each period."""
    yield messages.mount_message(start, _LIDAR.mount)
    for k, (pose, sweep) in enumerate(zip(odometry, scans, strict=False)):
        stamp = start + k * round(period * 1e9)
        yield messages.odometry_transform_message(stamp, pose)
        yield _LIDAR.message(stamp, *sweep)


def ride(
    pipeline: Pipeline,
    odometry: Iterable[Transform],
    scans: Iterable[Sweep],
    period: float = PERIOD,
) -> Iterator[Output]:
    """Send odometry and a scan each period, as messages. Yield the row of each update."""
    for topic, _, _, body in ride_messages(odometry, scans, period):
        if topic != _LIDAR.topic:
            pipeline.add_transforms(body, static=topic == "/tf_static")
            continue
        pipeline.add_message(topic, body)
        yield from (row for row in pipeline.release() if row.estimate)
    yield from (row for row in pipeline.finish() if row.estimate)
