"""The one observation type for landmarks, and the one Kalman update."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from smc_localization.base.arrays import Floats, Record, Records, record
from smc_localization.base.kernels import by_rows, inner
from smc_localization.base.matrices import (
    Mat,
    determinant,
    dot,
    identity,
    inverse,
    load,
    matrix,
    replaced,
    sandwich,
    store,
    symmetric_product,
)
from smc_localization.geometry.rigid import (
    position_of,
    rotation_of,
    to_child,
)

_STUDENT_FREEDOM = 4
# Up to this squared Mahalanobis distance an innovation is taken at face value.
_INLIER = 10.0
# The variance that stands in for an unmeasured one: it leaves a density as it is.
_UNMEASURED = 1.0 / (2.0 * math.pi)


@cache
def observation_type(dimension: int) -> np.dtype[np.void]:
    """Return the record of an observation in the plane or in space. Zeros mean `absent`."""
    square = (dimension, dimension)
    return record(
        point=(dimension,),  # in the sensor's frame
        # Along the sensor's axes or, if `polar`, of the range and the angles across the ray:
        # first the one about the sensor's z axis, then the one towards it.
        noise=square,
        range=float,
        polar=bool,
        bearing_only=bool,  # the range was not measured
        tag=int,  # the label code of its id
        kind=int,  # and of its class
        rotation=square,  # the landmark's orientation in the sensor's frame
        turn_variance=float,  # of that, about each axis
    )


OBSERVATION = observation_type(2)


def cartesian_observations(points: ArrayLike, noise: ArrayLike) -> Records:
    """Return observations of (N, D) points [m] with a (D, D) or (N, D, D) covariance."""
    dimension = np.shape(noise)[-1]
    points = np.reshape(points, (-1, dimension))
    observations = np.zeros(len(points), observation_type(dimension))
    observations["point"], observations["noise"] = points, noise
    observations["range"] = np.linalg.norm(points, axis=1)
    return observations


def polar_observations(points: ArrayLike, noise: ArrayLike) -> Records:
    """Return observations of points whose covariance is in terms of range [m] and angles [rad]."""
    observations = cartesian_observations(points, noise)
    observations["polar"] = True
    return observations


def bearing_observations(rays: Floats, variance: float | Floats) -> Records:
    """Return observations of (N, D) directions, with the variance of each angle [rad²]."""
    noise = np.reshape(variance, (-1, 1, 1)) * np.eye(rays.shape[1])
    observations = polar_observations(rays / np.linalg.norm(rays, axis=1, keepdims=True), noise)
    observations["bearing_only"] = True
    return observations


@inner
def _angle(across: float, along: float) -> float:
    if abs(across) < 0.1 * along:  # nearly always, and the series is far quicker than atan2
        tangent = across / along
        return tangent * (1.0 - tangent * tangent * (1.0 / 3.0 - 0.2 * tangent * tangent))
    return math.atan2(across, along)


def _planar_axes(ray: Mat) -> Mat:
    x, y = ray[0, 0], ray[1, 0]
    return matrix(((x, y), (-y, x)))


def _spatial_axes(ray: Mat) -> Mat:
    x, y, z = ray[0, 0], ray[1, 0], ray[2, 0]
    # Straight up or down, any horizontal direction will do.
    scale = 1.0 / math.sqrt((x + 1e-100) ** 2 + y * y)
    cos, sin = (x + 1e-100) * scale, y * scale
    return matrix(((x, y, z), (-sin, cos, 0.0), (-z * cos, -z * sin, x * cos + y * sin)))


# The rows are a unit ray and the directions across it.
_ray_axes = by_rows({2: _planar_axes, 3: _spatial_axes})


@inner
def _in_sensor_terms(observation: Record, predicted: Mat) -> tuple[Mat, Mat]:
    point = load(observation.point)
    if not observation.polar:
        return point - predicted, identity(predicted)
    distance = math.sqrt(dot(predicted, predicted)) + 1e-12
    ray, ranged = predicted * (1.0 / distance), 0.0 if observation.bearing_only else 1.0
    axes = _ray_axes(ray)
    seen = axes @ point
    innovation = replaced(seen, 0, (observation.range - distance) * ranged)
    for row in range(1, len(point)):
        innovation = replaced(innovation, row, _angle(seen[row, 0], seen[0, 0]))
    along = replaced(point * 0.0, 0, ranged - 1.0 / distance)
    return innovation, axes * (1.0 / distance) + along @ ray.T


@inner
def linearise(observation: Record, sensor: Mat, landmark: Mat) -> tuple[Mat, Mat]:
    """Return the innovation, and the prediction's derivative by the landmark's position.

    Linearised at the predicted landmark: converting polar noise along the measured ray instead
    would pull landmarks towards the sensor.
    """
    innovation, by_point = _in_sensor_terms(observation, to_child(sensor, landmark))
    return innovation, by_point @ rotation_of(sensor).T


@inner
def first_sight(observation: Record, sensor: Mat) -> tuple[Mat, Mat]:
    """Return where an observation puts a new landmark, and the covariance of that."""
    point = load(observation.point)
    to_map = rotation_of(sensor) @ inverse(_in_sensor_terms(observation, point)[1])
    return rotation_of(sensor) @ point + position_of(sensor), sandwich(
        to_map, load(observation.noise)
    )


@inner
def surprise(innovation: Mat, spread: Mat) -> float:
    """Return the squared Mahalanobis distance of an innovation with covariance `spread`."""
    return dot(innovation, inverse(spread) @ innovation)


@inner
def density(squared_distance: float, spread: Mat) -> float:
    """Return the Student-t density of an innovation; in space, 15 % too low."""
    tail = (1.0 + squared_distance * (1.0 / _STUDENT_FREEDOM)) ** _STUDENT_FREEDOM
    for _ in range(len(spread)):
        tail *= 2.0 * math.pi * (1.0 + squared_distance * (1.0 / _STUDENT_FREEDOM))
    return 1.0 / math.sqrt(determinant(spread) * tail)


@inner
def trust(squared_distance: float) -> float:
    """Return the weight of an innovation: 1 for an inlier, falling as a Student-t's beyond."""
    return 1.0 if squared_distance <= _INLIER else _INLIER / squared_distance


@inner
def kalman_update(
    mean: Mat, covariance: Mat, by_state: Mat, innovation: Mat, spread: Mat
) -> tuple[Mat, Mat]:
    """Return the mean and covariance after an innovation whose covariance is `spread`."""
    cross = covariance @ by_state.T
    gain = cross @ inverse(spread) * trust(surprise(innovation, spread))
    return mean + gain @ innovation, covariance - symmetric_product(gain, cross)


@inner
def widen(observation: Record, scale: Mat, variance: float, reach: float) -> float:
    """Scale the noise and add a round error to it.

    Return the area or volume that a unit of the sensor's terms spans. A bearing alone is taken
    to be of something at half the sensor's `reach`.
    """
    point = load(observation.point) * (0.5 * reach if observation.bearing_only else 1.0)
    by_point = _in_sensor_terms(observation, point)[1]
    noise = sandwich(scale, load(observation.noise)) + by_point @ by_point.T * variance
    store(observation.noise, noise)
    if observation.bearing_only:
        observation.noise[0, 0] = _UNMEASURED
        return reach ** len(point)
    return 1.0 / abs(determinant(by_point))
