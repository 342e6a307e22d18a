"""One frame of one sensor, as estimators take it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from smc_localization.base.arrays import Floats, Records
from smc_localization.geometry.transform import Transform
from smc_localization.models.view import NO_VIEW, View
from smc_localization.models.warp import MOUNT_WARP


class Velocity(NamedTuple):
    """A sensor's own velocity, as Doppler measured it, beside what odometry said of that moment."""

    value: Floats  # (D,) in the sighting's frame [m/s]
    covariance: Floats  # (D, D); large along what was not measured
    step: Transform  # the base's motion by odometry, over a short time around the stamp
    seconds: float  # that time


class Sighting(NamedTuple):
    """The landmarks that a sensor saw at one moment, and where it saw none."""

    mount: Transform  # the frame of `observations` and `view` in the base; level, if planar
    observations: Records
    view: View = NO_VIEW
    sensor: str = ""  # what is learnt of a sensor is kept under this name
    guessed_noise: bool = False  # the noise is a first guess, to be learnt from the innovations
    labels: Mapping[int, str] = MappingProxyType({})  # the text of each tag and kind
    velocity: Velocity | None = None
    warp: int = MOUNT_WARP  # the kind of systematic error that is learnt of this sensor
