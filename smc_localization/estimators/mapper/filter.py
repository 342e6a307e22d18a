"""The mapper as its users see it: scans and odometry in, a pose and a map out."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Mask, Record, Records
from smc_localization.estimators.estimate import Estimate, Status, describe_scales
from smc_localization.estimators.given import odometry_matrices
from smc_localization.estimators.localizer.filter import Localizer
from smc_localization.estimators.mapper import tracking
from smc_localization.estimators.mapper.chain import Chain
from smc_localization.estimators.mapper.finder import Finder
from smc_localization.estimators.mapper.keys import EDGE, NONE, STEP, History
from smc_localization.estimators.mapper.matching import near_surfaces
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.estimators.mapper.particles import Particles
from smc_localization.estimators.mapper.trace import Trace
from smc_localization.geometry import planar
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.poses import from_planar
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.contour import POINT, contour_of, moved
from smc_localization.models.motion import motion_model
from smc_localization.models.scan import Scan
from smc_localization.smc.streams import stream
from smc_localization.smc.weights import Reweighting

_KEY_SHIFT, _KEY_TURN = 0.35, 0.35  # metres and radians between updates of the particles
_LEAST_SPREAD = np.diag([0.01, 0.01, 0.003]) ** 2
_FRESH = SECOND // 2  # another lidar's scan joins a key scan up to this age
# A scan contradicts the map if so little of it fits, and so much lies in free space.
_POOR_FIT, _CONFLICT, _TELLING_POINTS = 0.25, 0.25, 30
_MISFITS, _LONGEST_PAUSE = 3, 2.0  # such scans running are `lost`; metres for which none is drawn
_LOST = "the scans contradict the map: if the robot was moved, give its pose on initialpose"
_ADRIFT = 0.7  # metres of uncertainty from which it looks for the robot in the map
_PAUSE, _LONGEST_UNSEEN = 1.5, 30.0  # seconds between two scans
_FALL, _SOME_CONFLICT = 0.2, 0.05  # shares of the points of the scan after it
_UNSEEN_MOTION = np.diag([0.35, 0.35, 0.2]) ** 2  # in each of those seconds
_ANYWHERE_NEAR = np.diag([5.0, 5.0, 1.5]) ** 2  # while the scans contradict the map
_NO_EDGES = np.zeros(0, EDGE)


class _View(NamedTuple):
    stamp: int
    travel: Floats
    points: Records


class Mapper:
    """Makes an occupancy grid from planar scans and odometry."""

    def __init__(self, parameters: MapperParameters) -> None:
        self._parameters, self._model = parameters, motion_model(parameters)
        self._tracks, self._matches = tracking.new_track(self._model)
        self._track = self._tracks[0]
        self._pose, self._travel = self._track["pose"], self._track["travel"]
        self._particles, self._chain = Particles(parameters), Chain()
        self._steps = np.zeros(1, STEP)
        self._views: dict[str, _View] = {}
        self._travel_at_key, self._spread = np.zeros(3), _LEAST_SPREAD
        count = parameters.particles
        self._weighed = Reweighting(float(count), math.log(count), 0.0, 0.0, False)
        self._updates = self._reinitialisations = self._legs = self._misfits = 0
        self._stamp: int | None = None
        self._finder: Finder | None = None
        self._has_left_map = False  # from a search in vain until the next key scan
        self._drift = np.zeros((3, 3))  # of the ways on odometry alone that no loop has mended
        self._drawn_at = -1  # the update
        self.trace: Trace | None = None
        self.breaks = 0  # how often mapping went on while `lost`
        self.revision = 0  # rises whenever the map changes

    def set_pose(self, pose: Transform, covariance: Floats) -> None:
        """Put the start of the map at a pose. Once there is a map, look for the robot there."""
        if self.revision:
            self._search().set_pose(pose, covariance)
        else:
            self._pose[:] = pose.x, pose.y, pose.yaw

    def forget_pose(self) -> None:
        """Search the map so far, and go on mapping once the robot is found."""
        self._stamp = None
        if self.revision:
            self._search()

    def update(self, stamp: int, path: Sequence[Transform], scan: Scan) -> Estimate:
        """Move along odometry's `path` from the last update to `stamp` [ns], and take in a scan."""
        started, particles = time.perf_counter(), self._particles
        seconds = 0.0 if self._stamp is None else max(stamp - self._stamp, 0) / SECOND
        self._stamp = stamp
        self._updates += 1
        points = contour_of(scan)
        usable = len(points) >= tracking.FEWEST_POINTS
        tracking.predict(self._tracks, self._model, odometry_matrices(path, 2), seconds)
        if usable and self._is_adrift():
            path = path[-1:]
            self._search_around()
        seen = points[:0] if self._finder else points
        reckoned = self._tracks.copy() if seconds > _PAUSE and usable and self.revision else None
        tracking.follow(self._tracks, particles.tiles, particles.best, seen, self._matches)
        if reckoned is not None and not self._finder and self._has_moved_unseen(reckoned[0]):
            self._tracks[:], path = reckoned, path[-1:]
            self._search_around()
            self._track["covariance"] += _UNSEEN_MOTION * min(seconds, _LONGEST_UNSEEN) ** 2
        if self.trace:
            self.trace.travel.fromlist(self._travel.tolist())
        if self._finder:
            return self._find(self._finder, stamp, path, scan)
        resampled = False
        if usable:
            is_new = scan.sensor not in self._views
            self._misfits = self._misfits + 1 if self._is_contradicted(points) else 0
            self._views[scan.sensor] = _View(stamp, self._travel.copy(), points)
            if is_new or self._is_due():
                self.breaks += self._misfits >= _MISFITS
                resampled = self._update_particles(self._all_views(stamp, scan.sensor))
        is_lost = self._misfits >= _MISFITS
        return Estimate(
            stamp,
            Transform.planar(*self._pose.tolist()),
            self._published(self._track["covariance"]),
            Status.LOST if is_lost else Status.TRACKING,
            _LOST if is_lost else "",
            len(particles.weights),
            *self._weighed[:3],
            resampled,
            len(points) * usable,
            self._reinitialisations,
            1e3 * (time.perf_counter() - started),
        )

    def carried_covariance(self, step: Transform, seconds: float) -> Floats:
        """Return the covariance of the last estimate after a further odometry step."""
        if self._finder and not self._finder.is_adrift:
            return self._finder.localizer.carried_covariance(step, seconds)
        tracks = self._tracks.copy()
        path = odometry_matrices([IDENTITY, step], 2)
        tracking.predict(tracks, self._model, path, float(seconds))
        return self._published(tracks[0]["covariance"])

    def particles(self) -> tuple[Floats, Floats]:
        """Return the (N, 7) poses of the particles, carried to the last scan, and their weights."""
        if self._finder:
            return self._finder.localizer.particles()
        own = self._particles
        step = planar.relative(own.poses[own.best], self._pose)
        return from_planar(planar.chained(own.poses, step)), own.weights.copy()

    def learnt_noise(self) -> dict[str, str]:
        """Return the learnt factor on odometry's noise, in words."""
        return {"odometry": describe_scales({"distance and heading": self._track["noise_scale"]})}

    def summary(self) -> str:
        """Return the size of what is kept, in words."""
        keys, tiles = len(self._chain.archive.scans.keys), self._particles.tiles.tile_count
        counts = f"key scans {keys:,}, tiles {tiles:,}, long loops {self._chain.loops.closed:,}"
        return counts + (f", breaks {self.breaks:,}" if self.breaks else "")

    def history(self) -> History:
        """Return the best particle's key scans, for `refined` and `rendered` in any thread."""
        return self._chain.archive.history()

    @property
    def has_just_drawn(self) -> bool:
        """Whether the last scan is part of the particles' grids."""
        return self._drawn_at == self._updates

    def on_walls(self, points: Floats) -> Mask:
        """Say which of (N, 2) points lie on surfaces in the best particle's grid."""
        found, own = np.zeros(len(points), bool), self._particles
        near_surfaces(own.tiles, own.best, np.ascontiguousarray(points), found)
        return found

    def _published(self, covariance: Floats) -> Floats:
        covariance = covariance + self._spread + self._drift
        return covariance + _ANYWHERE_NEAR if self._misfits >= _MISFITS else covariance

    def _is_contradicted(self, points: Records) -> bool:
        if self._track["fit"] >= _POOR_FIT or len(points) < _TELLING_POINTS:
            return False
        return bool(self._matches[0]["conflict"] > _CONFLICT)

    def _is_adrift(self) -> bool:
        """Say whether it has gone so far without scans that none could be matched."""
        if self._finder or self._has_left_map or not self.revision:
            return False
        covariance = self._track["covariance"]
        return bool(covariance[0, 0] + covariance[1, 1] > _ADRIFT**2)

    def _has_moved_unseen(self, before: Record) -> bool:
        """Say whether the first scan after a pause speaks against odometry, as after a reset."""
        has_fallen = self._track["fit"] < before["fit"] - _FALL
        return bool(has_fallen and self._matches[0]["conflict"] > _SOME_CONFLICT)

    def _is_due(self) -> bool:
        (x, y, yaw), (u, v, heading) = self._travel.tolist(), self._travel_at_key.tolist()
        turn = math.remainder(yaw - heading, math.tau)
        if self._misfits:  # it would spoil the map, but the map must not end here either
            return math.hypot(x - u, y - v) >= _LONGEST_PAUSE
        return math.hypot(x - u, y - v) >= _KEY_SHIFT or abs(turn) >= _KEY_TURN

    def _all_views(self, stamp: int, sensor: str) -> Records:
        """Return the newest contours of all lidars as one."""
        others = [
            moved(view.points, planar.relative(self._travel, view.travel))
            for name, view in self._views.items()
            if name != sensor and stamp - view.stamp <= _FRESH
        ]
        own = self._views[sensor].points
        return np.concatenate([own, *others], dtype=POINT) if others else own

    def _update_particles(self, points: Records) -> bool:
        particles, chain, parameters = self._particles, self._chain, self._parameters
        tracked = planar.relative(self._travel_at_key, self._travel)
        tracking.expect(self._tracks, tracked, self._steps)
        edges, resampled = _NO_EDGES, False
        if chain.anchor == NONE:
            chain.add(points, self._pose, self._steps, slipped=False)
            self._redraw(self._pose)
            self.revision += 1
        else:
            key = stream(parameters.seed, self._updates)
            self._weighed, resampled = particles.update(points, self._steps, tracked, key)
            self._reinitialisations += self._weighed.degenerate
            edges = self._keep(points)
            if self._has_left_map:  # no scan can tell which of them is right, so keep one
                self._redraw(particles.poses[particles.best].copy())
        tracking.learn(self._tracks, self._model, edges, parameters.learn_odometry)
        chain.archive.scale = parameters.distance_scale + float(self._track["bias"][0])
        self._resume(points)
        return resampled

    def _keep(self, points: Records) -> Records:
        """Let the best particle's scan into the chain; return its edge from the last one."""
        particles, chain = self._particles, self._chain
        pose, path, edges = particles.poses[particles.best], particles.recent_path, _NO_EDGES
        poses = chain.archive.scans.keys["pose"]
        poses[len(poses) - len(path) :] = path
        if not chain.stand_in(pose):
            edges = chain.add(points, pose, self._steps, bool(self._track["slipped"]))
            particles.remember()
            self.revision += 1
        if chain.look_around():
            self._drift = np.zeros((3, 3))
            self._redraw(chain.archive.scans.keys[chain.anchor]["pose"])
            self.revision += 1
        return edges

    def _resume(self, points: Records) -> None:
        """Track on from the best particle, without the noise with which its pose was drawn."""
        own, anchor = self._particles, self._chain.anchor
        if self.trace:
            key = self._chain.archive.scans.keys[anchor]
            offset = planar.relative(key["pose"], own.poses[own.best])
            self.trace.tie(self._updates, self._legs, anchor, offset)
        self._drawn_at, self._has_left_map = self._updates, False
        gaps = planar.difference(own.poses[own.best], own.poses)
        self._spread = gaps.T * own.weights @ gaps + _LEAST_SPREAD
        self._pose[:], self._travel_at_key = own.poses[own.best], self._travel.copy()
        tracking.settle(self._tracks, own.tiles, own.best, points, self._matches)

    def _search(self, is_adrift: bool = False) -> Localizer:
        self._finder = Finder(self._parameters, self._chain.archive.scans, is_adrift)
        self._has_left_map = False
        return self._finder.localizer

    def _search_around(self) -> None:
        pose = Transform.planar(*self._pose.tolist())
        self._search(is_adrift=True).set_pose(pose, self._track["covariance"].copy())

    def _find(self, finder: Finder, stamp: int, path: Sequence[Transform], scan: Scan) -> Estimate:
        estimate = finder.update(stamp, path, scan, self._pose, self._track["covariance"])
        if estimate.status is Status.TRACKING:
            self._pose[:] = estimate.pose.x, estimate.pose.y, estimate.pose.yaw
            self._redraw(self._pose)
            self._chain.resume_at(self._pose)
            self._finder, self._views, self._misfits = None, {}, 0
            self._legs += 1
            tracking.learn(self._tracks, self._model, _NO_EDGES, False)
            self._resume(contour_of(scan))
        elif finder.is_adrift:
            estimate = estimate._replace(covariance=estimate.covariance + self._drift)
            if finder.gives_up:  # the map must not end here
                self._finder, self._has_left_map, self._drift = None, True, estimate.covariance
                self.breaks += 1
        if self._finder and self.trace:
            self.trace.searches.append(self._updates)
        return estimate

    def _redraw(self, pose: Floats) -> None:
        """Put all particles at one pose, in one grid of all key scans."""
        self._particles.restart(pose, self._chain.archive.scans.strokes(slice(None)))
