"""The time of a 6-DoF update against a planar one, with the same particles and landmarks."""

from collections.abc import Iterator

import numpy as np

from benchmarks import fields
from benchmarks.fields import Frame
from benchmarks.figure import Figure, Target
from benchmarks.harness import feed, in_turn, settings
from smc_localization.estimators.fastslam.filter import FastSlam, warm_up
from smc_localization.models.observation import polar_observations

_PARTICLES = (100, 1000)
SENSES = fields.Senses(reach=20.0)
_STRETCH = 50  # frames


def measure(seeds: int | None) -> Iterator[Figure]:
    """Map a loop with both filters in turn, on one thread."""
    warm_up(3)
    route, random = fields.circle(60.0, laps=1.3), np.random.default_rng(0)
    flat = fields.drive(route, fields.scatter(route, 9.0, 18.0, seed=0), SENSES, seed=0)
    lifted = [in_space(frame, random) for frame in flat]
    for particles in _PARTICLES:
        planar = FastSlam(settings(particles=particles, threads=1))
        spatial = FastSlam(settings(particles=particles, threads=1, motion_model="flying"))
        feed(planar, flat[:_STRETCH])
        feed(spatial, lifted[:_STRETCH])
        slow, quick = in_turn((spatial, planar), (lifted[_STRETCH:], flat[_STRETCH:]))
        sizes = [len(each.landmarks().ids) for each in (planar, spatial)]
        assert max(sizes) < 1.1 * min(sizes), f"the maps hold {sizes} landmarks"
        name = f"6-DoF update, {particles:,} particles"
        yield Figure(name, 1e3 * slow / (len(flat) - _STRETCH), "ms")
        yield Figure(f"{name}, against a planar one", slow / quick, "×", Target(most=4))


def in_space(frame: Frame, random: np.random.Generator) -> Frame:
    """Return the frame of a sensor that measures elevation as well as it does bearing."""
    flat, sigma = frame.sighting.observations, SENSES.bearing_sigma
    points = np.column_stack([flat["point"], random.normal(0.0, sigma * flat["range"])])
    observations = polar_observations(points, np.diag([SENSES.range_sigma, sigma, sigma]) ** 2)
    return frame._replace(sighting=frame.sighting._replace(observations=observations))
