"""The localizer as its users see it: scans and odometry in, a pose and how far to trust it out."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.estimators.estimate import Estimate, Status, describe_scales
from smc_localization.estimators.given import odometry_matrices
from smc_localization.estimators.localizer.beams import Beams, View
from smc_localization.estimators.localizer.habit import Habit, Place
from smc_localization.estimators.localizer.hypothesis import (
    correct,
    hypotheses_at,
    predict,
)
from smc_localization.estimators.localizer.jury import Jury
from smc_localization.estimators.localizer.leader import (
    change_at_rest,
    leading_pose,
    remember_view,
    verdict,
)
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.estimators.localizer.particles import Particles, Weighed
from smc_localization.estimators.localizer.scout import Scout
from smc_localization.estimators.localizer.search import search_near
from smc_localization.estimators.localizer.sweep import Lattice
from smc_localization.estimators.localizer.uncertainty import Uncertainty, shares
from smc_localization.geometry import poses
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.grid import OCCUPIED, OccupancyGrid
from smc_localization.maps.likelihood_field import likelihood_field
from smc_localization.models.motion import motion_model
from smc_localization.models.scan import Scan, beam_weight
from smc_localization.smc.resampling import needs_resampling

_LEAST_SHIFT, _LEAST_TURN = 0.02, 0.01  # metres and radians below which the robot is parked
_NEW_VIEW_SHIFT, _NEW_VIEW_TURN = 0.3, 0.4
_VIEWS_AT_REST, _VIEW_AT_REST = 3.0, 0.5  # what standing and looking is worth: in all, and a scan
_GIVEN_TRIES = 200
# Metres sideways after a radian. Few robots turn about just the point that TF says: the lidar's
# mount was measured roughly, or the wheels skid.
_SWING = 0.05


class Localizer:
    """Localizes a planar lidar in an occupancy grid, with or without an initial pose."""

    def __init__(self, parameters: LocalizerParameters, grid: OccupancyGrid) -> None:
        self._parameters, self._model = parameters, motion_model(parameters)
        self._model["per_radian"][0, 1, 1] += _SWING**2
        self._least_shift = min(_LEAST_SHIFT, parameters.update_min_d)
        self._least_turn = min(_LEAST_TURN, parameters.update_min_a)
        self._particles = Particles(parameters)
        self._beams = Beams(parameters.beams, parameters.seed)
        self._updates = self._key = 0
        self._stamp: int | None = None
        self._anchor: Transform | None = None  # odometry's pose that the hypotheses are for
        self._since_anchor = 0.0  # seconds
        self._load(grid)
        self.forget_pose()

    def set_map(self, grid: OccupancyGrid) -> None:
        """Go on in another map. The pose so far is checked against it, like a given one."""
        pose, was_placed = self._pose(), self._jury.is_placed
        self._load(grid)
        if was_placed:
            self.set_pose(pose, np.zeros((3, 3)))
        else:
            self.forget_pose()

    def set_pose(self, pose: Transform, covariance: Floats) -> None:
        """Take a pose for the last update as a hypothesis. Zero covariance is the default one."""
        own, spread = self._frame.inverse() @ pose, self._uncertainty.of_given(covariance)
        self._begin(np.array((own.x, own.y, own.yaw)), spread, given=True)

    def forget_pose(self) -> None:
        """Search the whole map, and expect the next update at any stamp."""
        self._begin(*self._anywhere, given=False)

    def request_update(self) -> None:
        """Weigh the next scan of each lidar, even if the robot has not moved."""
        for habit in self._habits.values():
            habit.weighed_at = None

    def update(self, stamp: int, path: Sequence[Transform], scan: Scan) -> Estimate:
        """Move along odometry's `path` from the last update to `stamp` [ns], and weigh a scan."""
        started, jury, odometry = time.perf_counter(), self._jury, path[-1]
        matrices = odometry_matrices([self._anchor or path[0], *path[1:-1], odometry], 2)
        seconds = 0.0 if self._stamp is None else max(stamp - self._stamp, 0) / SECOND
        self._stamp, self._odometry, self._anchor = stamp, odometry, self._anchor or path[0]
        self._updates += 1
        self._since_anchor += seconds
        jury.pass_time(seconds)

        view, habit = self._beams.take(scan, self._updates), self._habits[scan.sensor]
        self._key, here = view.key, (odometry.x, odometry.y, odometry.yaw)
        shift, turn = _travel(habit.weighed_at, here)
        has_moved = shift >= self._least_shift or turn >= self._least_turn
        if has_moved or jury.is_urgent or self._scout.is_busy or self._is_surprising(view, habit):
            predict(jury.rows, self._model, matrices, self._since_anchor if has_moved else 0.0)
            self._anchor, habit.weighed_at, self._since_anchor = odometry, here, 0.0
            (weighed, resampled), usable = self._weigh(view, habit), len(view.points)
            if usable:
                self._judge(view, habit, self._novelty(shift, turn))
        else:
            weighed, resampled, usable = self._particles.unweighed(), False, 0
        return Estimate(
            stamp,
            self._pose(),
            self._covariance(self._jury.rows),
            jury.status,
            jury.reason,
            self._particles.count,
            *weighed,
            resampled,
            usable,
            0,  # the scores of a table are always usable
            1e3 * (time.perf_counter() - started),
        )

    def carried_covariance(self, step: Transform, seconds: float) -> Floats:
        """Return the covariance of the last estimate after a further odometry step."""
        rows = self._jury.rows.copy()
        predict(rows, self._model, odometry_matrices([IDENTITY, step], 2), float(seconds))
        return self._covariance(rows)

    def particles(self) -> tuple[Floats, Floats]:
        """Return the (N, 7) poses of the particles and of any rivals, and their weights."""
        rows, own = self._jury.rows, self._particles
        parts = shares(rows) if self._jury.status is not Status.TRACKING else np.ones(1)
        matrices = np.concatenate([own.matrices(self._field.cell), rows["pose"][1 : len(parts)]])
        weights = np.concatenate([parts[0] * own.weights, parts[1:]])
        return poses.compose(np.array(self._frame), poses.from_matrices(matrices)), weights

    def learnt_noise(self) -> dict[str, str]:
        """Return the learnt factors on odometry's noise, in words."""
        distance, _, heading = self._jury.rows[0]["noise_scale"].diagonal()
        return {"odometry": describe_scales({"distance": distance, "heading": heading})}

    def _load(self, grid: OccupancyGrid) -> None:
        self._field, self._frame = likelihood_field(grid)
        self._placement, self._lattice = self._frame.matrix(), Lattice(self._field)
        self._anywhere = self._lattice.extent()
        self._uncertainty = Uncertainty(self._field, self._frame, self._anywhere)

    def _begin(self, pose: Floats, covariance: Floats, given: bool) -> None:
        rows = hypotheses_at(pose[None], covariance)
        rows["bias_covariance"] = self._model["bias_covariance"]
        self._jury = Jury(rows, given)
        self._is_rough, self._views_at_rest = given, _VIEWS_AT_REST
        self._scout, self._odometry = Scout(self._field, self._lattice, self._model), IDENTITY
        self._stamp = self._anchor = None
        self._since_anchor = 0.0
        self._habits: defaultdict[str, Habit] = defaultdict(Habit)
        self._redraw()

    def _redraw(self) -> None:
        self._particles.draw(self._jury.rows, self._field.cell, self._key)

    def _is_surprising(self, view: View, habit: Habit) -> bool:
        """Say whether a parked robot's view has changed, as when it has been pushed."""
        return habit.is_broken_by(change_at_rest(self._jury.rows, habit.outline, view.apart))

    def _weigh(self, view: View, habit: Habit) -> tuple[Weighed, bool]:
        rows, field, particles = self._jury.rows, self._field, self._particles
        points, apart = view.points if self._jury.is_placed else view.points[:0], len(view.apart)
        weight = habit.worth * beam_weight(len(points), apart)
        weighed = particles.follow(rows, field, points, weight, view.key)
        if not len(points):
            return weighed, False
        if self._is_rough:
            self._is_rough, scan = False, Scan(view.apart, view.origin)
            given = rows[0]["pose"], rows[0]["covariance"]
            rows[0]["guess"] = search_near(field, *given, scan, _GIVEN_TRIES, view.key)[0]["pose"]
        learn = self._parameters.learn_odometry
        correct(rows, field, points, apart, habit.worth, view.origin, habit.outline, learn)
        resampled = needs_resampling(weighed[0], particles.count, len(points))
        if rows[0]["misguided"]:
            self._redraw()
        elif resampled:
            particles.resample(field.cell, view.key)
        return weighed, resampled

    def _novelty(self, shift: float, turn: float) -> float:
        """Return how much of a new view a scan is, from 0 to 1."""
        novelty = min(shift / _NEW_VIEW_SHIFT + turn / _NEW_VIEW_TURN, 1.0)
        if self._jury.status is Status.TRACKING:
            self._views_at_rest = _VIEWS_AT_REST
            return novelty
        extra = min(max(_VIEW_AT_REST - novelty, 0.0), self._views_at_rest) * self._jury.is_placed
        self._views_at_rest -= extra
        return novelty + extra

    def _judge(self, view: View, habit: Habit, novelty: float) -> None:
        jury = self._jury
        hits, through, change, closeness = verdict(jury.rows)
        if habit.note(change, through, closeness) and jury.has_incumbent:
            jury.note_break(habit.has_fallen)
            self._scout.cancel()  # its scan is from before
        changed = jury.is_placed and jury.hear(hits, through, novelty, habit.is_calm)
        if self._scout.serve(jury, view, self._odometry) or changed:
            self._redraw()
            for each in self._habits.values():
                each.outline["farthest"] = 0.0  # it was seen from the former leader
        if jury.status is Status.TRACKING:
            self._uncertainty.note_view(view.apart, jury.rows)
        remember_view(jury.rows, habit.outline, view.hits, view.origin)

    def _pose(self) -> Transform:
        pose = Transform._make(leading_pose(self._jury.rows, self._placement))
        if self._anchor is None or self._anchor is self._odometry:
            return pose
        return pose @ (self._anchor.inverse() @ self._odometry).flattened()

    def _covariance(self, rows: Records) -> Floats:
        jury = self._jury
        return self._uncertainty.of(rows, jury.is_placed and jury.status is not Status.TRACKING)


def _travel(start: Place | None, end: Place) -> tuple[float, float]:
    """Return the distance and the angle between two poses; without a start, infinite ones."""
    if start is None:
        return math.inf, math.inf
    return math.dist(start[:2], end[:2]), abs(math.remainder(end[2] - start[2], math.tau))


def warm_up() -> None:
    """Load every kernel from the cache, or compile it, so that no update has to."""
    cells = np.pad(np.zeros((30, 40), np.int8), 1, constant_values=OCCUPIED)
    localizer = Localizer(LocalizerParameters(), OccupancyGrid(cells, 0.05))
    localizer.set_pose(Transform(1.0, 0.8), np.zeros((3, 3)))
    wall = np.column_stack([np.linspace(-1.0, 1.0, 19), np.full(19, 0.8)])
    localizer.update(0, [IDENTITY], Scan(wall))
    localizer.forget_pose()
    localizer.update(0, [IDENTITY], Scan(wall))
    localizer._particles.resample(0.05, 0)
    localizer._is_surprising(localizer._beams.take(Scan(wall), 0), Habit())
    localizer._uncertainty.note_view(wall, localizer._jury.rows)
