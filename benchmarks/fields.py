"""Drives among point landmarks, fed straight to an estimator: no scans and no messages."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from benchmarks import planar
from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.observation import polar_observations
from smc_localization.models.sighting import Sighting
from smc_localization.models.view import View

_RAYS = 360


class Frame(NamedTuple):
    """The arguments of one update."""

    stamp: int
    path: list[Transform]
    sighting: Sighting


@dataclass(frozen=True)
class Senses:
    """A car's odometry, and a sensor that sees all round."""

    reach: float = 30.0
    most_in_view: int = 64  # the nearest
    range_sigma: float = 0.1
    bearing_sigma: float = 0.005
    detection: float = 1.0  # the chance to see a landmark in reach
    clutter: float = 0.0  # false observations a frame
    distance_noise: float = 0.03
    heading_noise: float = 0.005
    scale_error: float = 0.02
    steering_error: float = 0.002
    period: float = 0.2


def circle(radius: float, laps: float, step: float = 1.0) -> Floats:
    """Return x, y and yaw along a left turn from the origin."""
    yaw = np.arange(0.0, math.tau * laps, step / radius)
    return np.column_stack([radius * np.sin(yaw), radius * (1.0 - np.cos(yaw)), yaw])


def line(length: float, step: float = 1.0) -> Floats:
    """Return x, y and yaw along the x axis."""
    return np.arange(0.0, length, step)[:, None] * (1.0, 0.0, 0.0)


def scatter(route: Floats, spacing: float, width: float, seed: int) -> Floats:
    """Return a landmark for each square of side `spacing` within `width` of a route."""
    corners = route[:, :2].min(axis=0) - width, route[:, :2].max(axis=0) + width
    axes = (np.arange(low, high, spacing) for low, high in zip(*corners, strict=True))
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    points += np.random.default_rng(seed).uniform(0.0, 0.85 * spacing, points.shape)
    distances = cKDTree(route[:, :2]).query(points)[0]
    return points[(distances > 1.5) & (distances < width)]


def drive(route: Floats, landmarks: Floats, senses: Senses, seed: int) -> list[Frame]:
    """Return what a vehicle senses at each pose of a route. Its odometry starts at the origin."""
    random, tree = np.random.default_rng(seed), cKDTree(landmarks)
    scale, steering = random.normal((1.0, 0.0), (senses.scale_error, senses.steering_error))
    noise = np.array([senses.range_sigma, senses.bearing_sigma])
    frames, odometry = [], IDENTITY
    for k, pose in enumerate(route):
        step = planar.compose(planar.inverse(route[max(k - 1, 0)]), pose)
        distance = math.hypot(*step[:2])
        sigmas = np.array(
            [senses.distance_noise, 0.3 * senses.distance_noise, senses.heading_noise]
        )
        step = scale * step + random.normal((0, 0, steering * distance), sigmas * distance**0.5)
        path = [odometry, odometry := odometry @ Transform.planar(*step)]

        distances, near = tree.query(pose[:2], [*range(1, senses.most_in_view + 1)])
        arms = landmarks[near[distances < senses.reach]] - pose[:2]
        true = np.column_stack([np.hypot(*arms.T), np.arctan2(*arms.T[::-1]) - pose[2]])
        seen = true[random.random(len(true)) < senses.detection]
        false = random.random((random.poisson(senses.clutter), 2))
        false = np.column_stack([senses.reach * false[:, 0] ** 0.5, math.tau * false[:, 1]])
        seen = np.vstack([random.normal(seen, noise), false])
        clear = np.full(_RAYS, senses.reach)
        np.minimum.at(clear, np.rint(true[:, 1] / math.tau * _RAYS).astype(int) % _RAYS, true[:, 0])
        points = seen[:, :1] * np.column_stack([np.cos(seen[:, 1]), np.sin(seen[:, 1])])
        observations = polar_observations(points, np.diag(noise**2))
        sighting = Sighting(IDENTITY, observations, View(0.0, math.tau / _RAYS, clear))
        frames.append(Frame(round(k * senses.period * 1e9), path, sighting))
    return frames
