"""What a ray can hit, as circles and line segments seen from above, and what a camera finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.geometry.transform import Transform

VISITOR_HEIGHT = 1.7
# Short pieces have small bounding circles, so few rays need to be tried against each.
_LONGEST_PIECE = 2.5
_JOINT_OVERLAP = 1e-9
_SKIN = 0.1  # what is no further than this before a thing's surface does not hide it


class Objects(NamedTuple):
    """Things that a detector knows. Each one's id is its index."""

    positions: Floats  # (N, 3) of their middles
    sizes: Floats  # (N, 2) width and height
    classes: Records  # (N,) str objects
    orientations: Floats  # (N, 4) quaternions; a tag's z axis points out of its face

    @classmethod
    def of(cls, positions: Floats, sizes: Floats, classes: Sequence[str]) -> "Objects":
        """Return things without an orientation."""
        return cls(positions, sizes, np.array(classes, object), np.zeros((len(sizes), 4)))

    @classmethod
    def standing(
        cls, circles: Floats, heights: Floats | float, classes: Sequence[str]
    ) -> "Objects":
        """Return circles as things that stand on the ground."""
        sizes = np.column_stack([2 * circles[:, 2], np.broadcast_to(heights, len(circles))])
        return cls.of(np.column_stack([circles[:, :2], sizes[:, 1] / 2]), sizes, classes)

    def joined(self, others: "Objects") -> "Objects":
        """Return these, and then the others."""
        return Objects._make(map(np.concatenate, zip(self, others, strict=True)))


NO_OBJECTS = Objects.of(np.zeros((0, 3)), np.zeros((0, 2)), [])


@dataclass(frozen=True, eq=False)
class World:
    """Obstacles in metres. A brightness is the intensity of a return at normal incidence."""

    circles: Floats  # (N, 4) x, y, radius, brightness
    segments: Floats  # (M, 5) x and y of one end, x and y of the other, brightness
    heights: Floats | float = np.inf  # (N + M,) of the circles, then the segments
    objects: Objects = NO_OBJECTS
    tags: Objects = NO_OBJECTS

    @cached_property
    def _tops(self) -> Floats:
        return np.broadcast_to(self.heights, len(self.circles) + len(self.segments))

    @cached_property
    def _columns(self) -> Floats:
        """The circles, with their heights."""
        return np.column_stack([self.circles, self._tops[: len(self.circles)]])

    @cached_property
    def _pieces(self) -> Floats:
        """The segments, cut short: middle, half length, direction, brightness and height."""
        start, span = self.segments[:, :2], self.segments[:, 2:4] - self.segments[:, :2]
        length = np.hypot(*span.T)
        counts = np.ceil(length / _LONGEST_PIECE).astype(np.int64)
        owner, place = _runs(counts)
        return np.column_stack(
            [
                start[owner] + span[owner] * ((place + 0.5) / counts[owner])[:, None],
                length[owner] / counts[owner] / 2,
                span[owner] / length[owner, None],
                self.segments[owner, 4],
                self._tops[len(self.circles) + owner],
            ]
        )

    def cast(self, rays: "Rays", visitors: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each ray's range (inf if out of reach), brightness and cosine of incidence.

        visitors: (K, 4) further circles, there at this moment only.
        """
        visitors = np.column_stack([visitors, np.full(len(visitors), VISITOR_HEIGHT)])
        round_beam, *on_circles = _hit_circles(rays, np.vstack([self._columns, visitors]))
        flat_beam, *on_pieces = _hit_pieces(rays, self._pieces)
        beam = np.concatenate([round_beam, flat_beam])
        distance, brightness, incidence, top = np.hstack([on_circles, on_pieces])
        distance[rays.z[beam] + rays.slopes[beam] * distance > top] = np.nan
        ranges = np.full(len(rays.x), np.inf)
        np.minimum.at(ranges, beam, np.where(distance <= rays.reach, distance, np.inf))
        nearest = distance == ranges[beam]
        surface = np.zeros((2, len(ranges)))
        surface[:, beam[nearest]] = brightness[nearest], incidence[nearest]
        return ranges, surface[0], surface[1]

    def in_sight(self, eye: Transform, points: Floats, radii: Floats, visitors: Floats) -> Records:
        """Say which of the things at (N, 3) points have nothing else before them."""
        clear = np.ones(len(points), bool)
        if len(points) and len(self._tops) + len(visitors):
            order = np.argsort(np.arctan2(points[:, 1] - eye.y, points[:, 0] - eye.x))
            dx, dy, dz = (points[order] - eye[:3]).T
            distances, (x, y, z) = np.hypot(dx, dy), np.outer(eye[:3], clear)
            rays = Rays(x, y, np.arctan2(dy, dx), distances.max(), z, dz / distances)
            clear[order] = self.cast(rays, visitors)[0] > distances - radii[order] - _SKIN
        return clear


def box(
    x: float, y: float, width: float, depth: float, turn: float, brightness: float
) -> list[Sequence[float]]:
    """Return the sides of a rectangle about x, y, anticlockwise."""
    signs = np.array([-1, 1, 1, -1, -1]) * width + 1j * np.array([-1, -1, 1, 1, -1]) * depth
    corners = complex(x, y) + signs / 2 * np.exp(1j * turn)
    return [segment(corners[k], corners[k + 1], brightness) for k in range(4)]


def segment(start: complex, end: complex, brightness: float) -> Sequence[float]:
    """Return a row of `World.segments`."""
    return start.real, start.imag, end.real, end.imag, brightness


class Rays:
    """An anticlockwise fan of rays whose origin may move from the first to the last.

    They start at heights `z` and rise by `slopes`. Ranges are as seen from above.
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        angles: Floats,
        reach: float,
        z: Floats | float = 0.0,
        slopes: Floats | float = 0.0,
    ) -> None:
        self.z, self.slopes = np.zeros(len(x)) + z, np.zeros(len(x)) + slopes
        self.x, self.y, self.angles, self.reach = x, y, angles, reach
        self.cos, self.sin = np.cos(angles), np.sin(angles)

    def near(self, shapes: Floats) -> tuple[Ints, Floats]:
        """Pair the shapes, whose rows start with a bounding circle, with the rays that may hit."""
        dx, dy = shapes[:, 0] - self.x[0], shapes[:, 1] - self.y[0]
        radius = shapes[:, 2] + np.hypot(self.x[-1] - self.x[0], self.y[-1] - self.y[0])
        distance = np.hypot(dx, dy)
        close = np.flatnonzero(distance - radius < self.reach)
        ratio = radius[close] / np.maximum(distance[close], 1e-9)
        half = np.where(ratio < 1, np.arcsin(np.minimum(ratio, 1)), np.pi)
        first = (np.arctan2(dy[close], dx[close]) - half - self.angles[0]) % (2 * np.pi)
        # A shape may lie across either end of the fan, and a turning fan may overlap itself.
        low = self.angles[0] + first + 2 * np.pi * np.array([[-1], [0], [1]])
        begin, end = np.searchsorted(self.angles, [low.ravel(), (low + 2 * half).ravel()])
        run, place = _runs(end - begin)
        return begin[run] + place, shapes[np.tile(close, 3)[run]].T


def _runs(counts: Ints) -> tuple[Ints, Ints]:
    """Lay runs of these lengths end to end; return each item's run and its place in it."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (np.cumsum(counts) - counts)[run]


def _hit_circles(rays: Rays, circles: Floats) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    beam, (x, y, radius, brightness, top) = rays.near(circles)
    dx, dy, cos, sin = x - rays.x[beam], y - rays.y[beam], rays.cos[beam], rays.sin[beam]
    depth = np.sqrt(np.maximum(radius**2 - (dx * sin - dy * cos) ** 2, 0.0))
    distance = dx * cos + dy * sin - depth
    hit = (depth > 0) & (distance > 0)
    return beam[hit], distance[hit], brightness[hit], (depth / radius)[hit], top[hit]


def _hit_pieces(rays: Rays, pieces: Floats) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    beam, (x, y, half_length, along_x, along_y, brightness, top) = rays.near(pieces)
    dx, dy, cos, sin = x - rays.x[beam], y - rays.y[beam], rays.cos[beam], rays.sin[beam]
    crossing = cos * along_y - sin * along_x
    ahead = (dx * along_y - dy * along_x) * np.sign(crossing)
    incidence = np.abs(crossing)
    hit = (ahead > 0) & (np.abs(dx * sin - dy * cos) <= (half_length + _JOINT_OVERLAP) * incidence)
    return beam[hit], ahead[hit] / incidence[hit], brightness[hit], incidence[hit], top[hit]
