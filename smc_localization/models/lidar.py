"""The lidar front end: a laser scan becomes observations of poles and reflectors."""

import math
from dataclasses import dataclass

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.geometry.transform import IDENTITY, Transform, packed
from smc_localization.models.lidar_beams import (
    FILL_SWEEP,
    GLOW,
    RANGE,
    ROWS,
    SWEEP,
    Beam,
    Level,
    Ring,
    Scan,
    clear_ranges,
    level_motion,
    trace_beams,
)
from smc_localization.models.lidar_landmarks import MEDIAN_SAMPLES, find_landmarks
from smc_localization.models.moment import Moment
from smc_localization.models.observation import OBSERVATION
from smc_localization.models.poles import upright
from smc_localization.models.sighting import Sighting
from smc_localization.models.view import NO_VIEW, View

__all__ = ["LidarFrontEnd", "LidarParameters", "Scan", "warm_up"]

_FEWEST_BEAMS = 6
_SLICE = 0.05  # rad; in space, a scan says nothing of what lies farther above or below it
_LEAST_STEP, _MOST_STEP = 1e-6, math.tau / _FEWEST_BEAMS
_NO_SAMPLES = np.zeros(0)
_USUAL, _USUAL_VIEW = Sighting(IDENTITY, _NO_SAMPLES)[4:], NO_VIEW[3:]  # the later fields


@dataclass(frozen=True)
class LidarParameters(Parameters):
    """What counts as a landmark in a laser scan."""

    landmark_range: float = parameter(
        12.0, "Farthest landmark that is taken from a scan.", "m", (0.5, 300.0)
    )
    pole_diameter: float = parameter(
        0.5, "Width of the widest pole, trunk or reflector.", "m", (0.02, 5.0)
    )
    range_sigma: float = parameter(0.02, "Noise of one lidar range.", "m", (0.001, 1.0))
    body_reach: float = parameter(
        0.5, "Returns this near the lidar are taken for the vehicle itself.", "m", (0.0, 30.0)
    )


class LidarFrontEnd:
    """Finds the landmarks in the scans of one lidar. A result depends on its own scan alone."""

    def __init__(self, parameters: LidarParameters, dimension: int = 2) -> None:
        self._parameters, self._dimension = parameters, dimension
        self._adopt(IDENTITY)
        self._sweep = np.zeros(SWEEP)
        self._make_room(0)

    def sighting(self, scan: Scan, moment: Moment) -> Sighting:
        """Return a scan's landmarks and clear space, as they were at its first beam."""
        if self._dimension == 2:
            return self._from_above(scan, moment.mount, moment.step, moment.sensor)
        tilt = moment.tilt
        mount, back = tilt @ moment.mount, tilt.inverse()
        flat = self._from_above(scan, mount, tilt @ moment.step @ back, moment.sensor)
        view = flat.view._replace(lowest=-_SLICE, highest=_SLICE)
        return upright(flat._replace(view=view), back @ flat.mount._replace(z=mount.z))

    def notes(self) -> dict[str, str]:
        """Return nothing: nothing is learnt of a lidar."""
        return {}

    def _from_above(self, scan: Scan, mount: Transform, sweep: Transform, sensor: str) -> Sighting:
        if mount != self._mount:
            self._adopt(mount)
        ranges, glows, first, increment, least, most = scan
        count, frame = len(ranges), self._level.frame
        is_usable = _LEAST_STEP < abs(increment) < _MOST_STEP and math.isfinite(first)
        if not (self._is_upright and is_usable and count >= _FEWEST_BEAMS and most > 0.0):
            return Sighting(frame, np.zeros(0, OBSERVATION), NO_VIEW, sensor)
        if count != len(self._ranges):
            self._make_room(count)
        has_glow, clear = len(glows) == count, np.empty(count)
        self._ranges[...], self._glows[...] = ranges, glows if has_glow else 0.0
        FILL_SWEEP(self._sweep, 0, first, increment, least, most, sweep.x, sweep.y, sweep.yaw)
        samples = self._samples if has_glow else _NO_SAMPLES
        found, first, step = _examine(
            self._rows, self._sweep, self._fixed, self._beams, samples, self._observations, clear
        )
        # Copied as bytes: numpy would go field by field, which takes ten times as long.
        copied = self._bytes[: found * OBSERVATION.itemsize]
        view = packed(View, (first, step, clear, *_USUAL_VIEW))
        observations = np.ndarray(found, OBSERVATION, copied)
        return packed(Sighting, (frame, observations, view, sensor, *_USUAL))

    def _adopt(self, mount: Transform) -> None:
        self._mount, self._level, given = mount, Level.of(mount), self._parameters
        self._is_upright = self._level.is_upright
        sizes = given.body_reach, given.landmark_range, given.pole_diameter, given.range_sigma
        self._fixed = np.append(self._level.table(), sizes)

    def _make_room(self, count: int) -> None:
        self._rows = np.zeros((ROWS, count))
        self._beams = np.zeros((len(Beam._fields), count + 1))  # the last stays BLOCKED
        self._ranges, self._glows = self._rows[0], self._beams[GLOW, :count]
        self._samples = np.zeros(count + 1 + MEDIAN_SAMPLES)
        self._bytes = bytearray((count + 1) * OBSERVATION.itemsize)
        self._observations = np.frombuffer(self._bytes, OBSERVATION)


@kernel
def _examine(
    rows: Floats,
    sweep: Floats,
    fixed: Floats,
    beams: Floats,
    samples: Floats,
    observations: Records,
    clear: Floats,
) -> tuple[int, float, float]:
    """Fill `observations` and `clear`. Return how many were found, and the view's angles."""
    first, increment, least, most, x, y, turn = sweep
    forward, lean, left, body, farthest, diameter, sigma = fixed[6:]
    motion, count, side = level_motion(fixed, x, y, turn), len(clear), math.copysign(1.0, left)
    trace_beams(rows, (first, increment), (least, most, body), (forward, lean, left), motion, beams)
    first, step = side * first, side * increment + turn / (count - 1)
    # Where a wall or a corner just enters the lidar's range, it is as short as a pole.
    reach = min(farthest, most * forward - diameter)
    clear_ranges(rows, beams[RANGE], first, step, reach, clear)
    ring = Ring(beams, _ring_length(count, abs(step), motion, sigma))
    found = find_landmarks(ring, (abs(step), reach, diameter, sigma), samples, observations)
    return found, first, step


@inner
def _ring_length(count: int, step: float, motion: tuple[float, float, float], sigma: float) -> int:
    """Return the beams of one turn if the scan's ends meet, and otherwise all and a blocked one."""
    ends_meet = (count + 0.5) * step > math.tau > (count - 1.5) * step
    if ends_meet and math.hypot(motion[0], motion[1]) < 2.0 * sigma:
        return round(math.tau / step)
    return count + 1


def warm_up() -> None:
    """Load or compile the kernels."""
    ranges = np.ones(_FEWEST_BEAMS, np.float32)
    scan = Scan(ranges, ranges, 0.0, 0.1, 0.0, 10.0)
    LidarFrontEnd(LidarParameters()).sighting(scan, Moment())
