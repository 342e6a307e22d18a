"""The frame in which a sensor's points are observed, and their noise in it."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Mask, Records
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.observation import polar_observations

# Frames whose x looks along an axis of the sensor's own frame.
ALONG_X = IDENTITY
ALONG_Z = Transform(0.0, 0.0, 0.0, 0.5, -0.5, 0.5, 0.5)  # z is up in an optical frame's image
AGAINST_Z = Transform(0.0, 0.0, 0.0, 0.0, math.sqrt(0.5), 0.0, math.sqrt(0.5))

NEAREST, FARTHEST = 0.01, 1e4  # m; a point outside these is a placeholder or a fault


class Outlook(NamedTuple):
    """A frame at the sensor whose x looks forward. In a planar run it is level."""

    mount: Transform  # in the base
    turn: Floats  # (3, 3): takes vectors from the sensor's own frame to this one


@lru_cache(maxsize=64)
def outlook(mount: Transform, forward: Transform, dimension: int) -> Outlook:
    """Return the outlook of a sensor at `mount` that looks along `forward`'s x."""
    frame = mount @ forward
    if dimension == 2:
        frame = frame.flattened()
    return Outlook(frame, (frame.inverse() @ mount).matrix(3)[:, :3])


def lengths(points: Floats) -> Floats:
    """Return the (N,) lengths of (N, D) vectors."""
    return np.sqrt(np.einsum("ij,ij->i", points, points))


def in_reach(points: Floats) -> Mask:
    """Return a mask of the points that can be measurements."""
    ranges = lengths(points)
    return (ranges > NEAREST) & (ranges < FARTHEST)


def ranged_observations(points: Floats, sigmas: Floats, dimension: int) -> Records:
    """Return observations of (N, 3) points in an outlook.

    sigmas: (N, 3) of the range [m], and of the angles across the ray, sideways and upward [rad].
    """
    if dimension == 3:
        return polar_observations(points, (sigmas**2)[:, :, None] * np.eye(3))
    flat, height = lengths(points[:, :2]), points[:, 2]
    squared = flat**2 + height**2
    along = (sigmas[:, 0] * flat) ** 2 / squared + (sigmas[:, 2] * height) ** 2
    across = sigmas[:, 1] ** 2 * squared
    noise = np.zeros((len(points), 2, 2))
    noise[:, 0, 0], noise[:, 1, 1] = along, across / np.maximum(flat, NEAREST) ** 2
    observations = polar_observations(points[:, :2], noise)
    # Overhead, a bearing means little.
    steep = flat < np.abs(height)
    if steep.any():
        observations["polar"][steep] = False
        observations["noise"][steep] = np.maximum(along, across)[steep, None, None] * np.eye(2)
    return observations
