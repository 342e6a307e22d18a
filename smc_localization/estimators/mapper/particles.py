"""The particles: each a pose, its recent key poses, and a grid."""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Records, unfixed
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import cholesky, determinant, inverse, load, sandwich, store
from smc_localization.base.threads import over_tiles
from smc_localization.estimators.mapper.drawing import Pen, Strokes, drawn, drawn_by_each
from smc_localization.estimators.mapper.matching import CELL, MATCH, NARROW, gain, match
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.geometry.planar import load_pose, store_pose
from smc_localization.geometry.rigid import change_axes, changed, compose
from smc_localization.maps.tiles import Tiles, erase, inherit_tiles
from smc_localization.smc.resampling import SCHEMES, needs_resampling, resample
from smc_localization.smc.streams import normals, stream
from smc_localization.smc.weights import Reweighting, make_equal, reweight

_LAG = 64  # key scans after which the particles must agree, so that they share all older tiles
_TEMPER = 0.15  # the points of a scan share the errors of the grid
_SHARPER = 4.0  # a match is repeatable to half of its stated deviation, which allows for outliers
_POINT_NANOSECONDS = 120
_PEN = Pen(surfaces=True, beams=2, longest_beam=12.0)


class Particles:
    """A fixed number of them. `best` was the heaviest at the last update."""

    def __init__(self, parameters: MapperParameters) -> None:
        self._parameters, count = parameters, parameters.particles
        self.tiles = Tiles.empty(CELL, count)
        self.poses, self.weights = np.zeros((count, 3)), np.zeros(count)
        self._log_weights, self._likelihoods = np.zeros((2, count))
        self._ancestors, self._scratch = np.zeros((2, count), np.int64)
        self._everyone, self._matches = np.arange(count), np.zeros(count, MATCH)
        self._paths = np.zeros((0, count, 3))
        self._drawings = self.best = 0
        make_equal(self._log_weights, self.weights)

    @property
    def recent_path(self) -> Floats:
        """The best particle's poses at the last key scans, on which the others may differ."""
        return self._paths[:, self.best]

    def restart(self, pose: Floats, strokes: Strokes) -> None:
        """Put all at one pose, in one grid of these contours."""
        erase(self.tiles)
        self.tiles = drawn(self.tiles, strokes, _PEN, self._drawings)
        self._drawings += len(strokes.spans)
        self._ancestors[:] = self.best = 0
        inherit_tiles(self.tiles, self._ancestors, self._scratch)
        self.poses[:], self._paths = pose, self._paths[:0]
        make_equal(self._log_weights, self.weights)

    def update(
        self, points: Records, steps: Records, tracked: Floats, key: int
    ) -> tuple[Reweighting, bool]:
        """Move, weigh and perhaps resample; then draw the contour. Say if they were resampled.

        steps: one row, odometry's motion. tracked: the motion that the scans have shown.
        """
        count, own = len(self.poses), self._parameters
        results = self.poses, self._matches, self._likelihoods
        inputs = self.tiles, points, own.beams, steps, tracked, key
        cost = _POINT_NANOSECONDS * min(len(points), own.beams)
        over_tiles(_propose, count, own.threads, *inputs, *results, nanoseconds=cost, tile=1)
        is_settling = len(self._paths) >= 2 * _LAG
        if is_settling:
            agree = (self._paths[_LAG - 1] == self.recent_path[_LAG - 1]).all(axis=1)
            self._likelihoods[~agree] = -math.inf
            self._paths, is_settling = self._paths[_LAG:], not agree.all()
        weighed = reweight(self._log_weights, self._likelihoods, self.weights)
        self.best = int(self.weights.argmax())
        resampled = is_settling or needs_resampling(weighed.ess, count, len(points))
        drawers, self._drawings = self._everyone, self._drawings + 1
        if resampled:
            resample(
                self.weights, SCHEMES.index(own.resampling), stream(key, count), self._ancestors
            )
            drawers = np.unique(self._ancestors)  # their copies would draw the same
        drawing = points, self.poses, drawers, _PEN, self._drawings
        self.tiles = drawn_by_each(self.tiles, *drawing, own.threads)
        if resampled:
            self._inherit()
        return weighed, resampled

    def remember(self) -> None:
        """Note that the last update's scan has become a key scan."""
        self._paths = np.concatenate([self._paths, self.poses[None]])

    def _inherit(self) -> None:
        ancestors = self._ancestors
        self.best = int(self.weights[ancestors].argmax())
        inherit_tiles(self.tiles, ancestors, self._scratch)
        self.poses, self._paths = self.poses[ancestors], self._paths.take(ancestors, axis=1)
        make_equal(self._log_weights, self.weights)


@kernel
def _propose(
    tiles: Tiles,
    points: Records,
    beams: int,
    steps: Records,
    tracked: Floats,
    key: int,
    poses: Floats,
    matches: Records,
    likelihoods: Floats,
    start: int,
    stop: int,
) -> None:
    """Draw each pose from the Gaussian about its best match, and weigh it by that one's mass."""
    for particle in range(start, stop):
        pose, result = load_pose(poses[particle]), matches[particle]
        store_pose(result.pose, compose(pose, load_pose(tracked)))
        store_pose(result.prior, compose(pose, load_pose(steps[0].pose)))
        prior_information = inverse(sandwich(change_axes(pose), load(steps[0].covariance)))
        store(result.prior_information, prior_information)
        match(tiles, particle, points, beams, unfixed(NARROW), matches[particle:])
        covariance = inverse(load(result.information) * _SHARPER + prior_information)
        noise = cholesky(covariance) @ normals(stream(key, particle), 0, load(result.pose))
        store_pose(poses[particle], changed(load_pose(result.pose), noise))
        volume = 0.5 * (math.log(determinant(covariance)) - result.strain)
        likelihoods[particle] = _TEMPER * gain(result, points) + volume
