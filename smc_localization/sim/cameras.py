"""What detectors make of a camera's images: objects in space, boxes, and fiducial tags."""

import math
from dataclasses import dataclass

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.geometry.transform import Transform
from smc_localization.sim import messages
from smc_localization.sim.messages import Box, Detection, Message
from smc_localization.sim.sensor import (
    Instant,
    Sensor,
    heavy_tailed,
    quantised,
    seen_from,
    turned,
)
from smc_localization.sim.world import Objects

# An optical frame (z forward, x right, y down) in a frame whose x is forward and z up.
OPTICAL = Transform(0.0, 0.0, 0.0, -0.5, 0.5, -0.5, 0.5)
_NEAREST = 0.4
_FOCAL_ERROR, _DEPTH_SCALE_ERROR = 0.002, 0.005
_DISPARITY_STEP = 0.5  # of the disparity's noise
_BACKGROUND = 0.02  # the chance that a depth is that of something behind the object
_STEEPEST_TAG = math.radians(70.0)
_HALF_TURN = turned(0.0, 0.0, math.pi)


@dataclass(frozen=True, kw_only=True)
class Camera(Sensor):
    """A pinhole camera. Its frame is an optical one."""

    size: tuple[int, int] = (1280, 720)
    focal_length: float = 700.0  # pixels, as calibrated
    reach: float = 30.0
    pixel_noise: float = 2.0
    detection: float = 0.9  # the chance to find what is close; at `reach` it is half of that
    mistakes: float = 0.01  # the chance of a wrong id, and of a wrong class

    def _found(
        self, instant: Instant, objects: Objects, random: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Return which objects are found in this image, and where they are in its frame."""
        pose = instant.base @ self.mount
        points = seen_from(pose, objects.positions)
        far = np.linalg.norm(points, axis=1) / self.reach
        edges = points[:, 2:] * self.size / (2 * self.focal_length)
        inside = (np.abs(points[:, :2]) < edges).all(axis=1) & (points[:, 2] > _NEAREST)
        (found,) = np.nonzero(inside & (far < 1.0))
        found = found[random.random(len(found)) < self.detection * (1 - 0.5 * far[found] ** 4)]
        places, radii = objects.positions[found], objects.sizes[found, 0] / 2
        found = found[instant.world.in_sight(pose, places, radii, instant.movers.circles)]
        return found, points[found]

    def _rays(self, points: Floats, random: np.random.Generator) -> Floats:
        """Return the measured x / z and y / z of (N, 3) points."""
        noise = self.pixel_noise / self.focal_length * heavy_tailed(random, len(points), 2)
        return points[:, :2] / points[:, 2:] * (1 + _FOCAL_ERROR * self.biases[0]) + noise

    def _misread(self, found: Ints, choices: int, random: np.random.Generator) -> Ints:
        wrong = random.random(len(found)) < self.mistakes
        return np.where(wrong, random.integers(choices, size=len(found)), found)


@dataclass(frozen=True, kw_only=True)
class ObjectCamera(Camera):
    """A detector of things that stand or move, which also finds some that are not there."""

    ids: bool = False
    classes: bool = True
    false_detections: float = 0.1  # in a frame

    def _objects(
        self, instant: Instant, random: np.random.Generator
    ) -> tuple[Floats, Floats, list[str], list[str]]:
        """Return the points, sizes, ids and classes of all that is reported."""
        objects = instant.world.objects.joined(instant.movers.objects())
        found, points = self._found(instant, objects, random)
        count, false = len(objects.sizes), random.poisson(self.false_detections)
        if not count:
            return points, objects.sizes, [], []
        rays = random.uniform(-0.5, 0.5, (false, 2)) * self.size / self.focal_length
        depths = self.reach * random.uniform(0.1, 0.7, (false, 1))
        points = np.vstack([points, np.column_stack([rays * depths, depths])])
        found = np.append(found, random.integers(count, size=false))
        ids, classes = (self._misread(found, count, random) for _ in range(2))
        return (
            points,
            objects.sizes[found],
            [str(number) if self.ids else "" for number in ids],
            [objects.classes[number] if self.classes else "" for number in classes],
        )


@dataclass(frozen=True, kw_only=True)
class StereoCamera(ObjectCamera):
    """Objects in space, whose depth comes from a disparity."""

    name: str = "camera"
    topic: str = "detections_3d"
    frame: str = "camera"
    depth_noise: float = 0.0012  # at 1 m; it grows with the square of the depth
    covariances: bool = False  # report the data sheet's noise, which leaves out the other errors

    @property
    def types(self) -> dict[str, str]:
        """The message type on its topic."""
        return {self.topic: messages.DETECTIONS}

    def sense(self, instant: Instant, random: np.random.Generator) -> list[Message]:
        """Return the detections of one image."""
        points, sizes, ids, classes = self._objects(instant, random)
        count = len(points)
        behind = np.where(random.random(count) < _BACKGROUND, random.uniform(1.1, 1.6, count), 1.0)
        depths = points[:, 2] * behind * (1 + _DEPTH_SCALE_ERROR * self.biases[1])
        disparities = 1 / depths + self.depth_noise * heavy_tailed(random, count)
        step = _DISPARITY_STEP * self.depth_noise
        depths = 1 / np.maximum(quantised(disparities, step), step)
        points = np.column_stack([self._rays(points, random), np.ones(count)]) * depths[:, None]
        detections = [
            Detection(point, name, label, self._covariance(point), (width, height, width))
            for point, name, label, (width, height) in zip(
                points.tolist(), ids, classes, sizes.tolist(), strict=True
            )
        ]
        return [messages.detections_message(instant.stamp, detections, self.topic, self.frame)]

    def _covariance(self, point: list[float]) -> Floats | None:
        if not self.covariances:
            return None
        along = np.multiply(point, self.depth_noise * point[2])
        across = (self.pixel_noise / self.focal_length * point[2]) ** 2
        return np.outer(along, along) + np.diag((across, across, 0.0))


@dataclass(frozen=True, kw_only=True)
class BoxCamera(ObjectCamera):
    """Boxes in a rectified image: whole pixels, and cut off at its edges."""

    name: str = "boxes"
    topic: str = "detections_2d"
    info_topic: str = "camera_info"
    frame: str = "box_camera"

    @property
    def types(self) -> dict[str, str]:
        """The message type on each of its topics."""
        return {self.info_topic: messages.CAMERA_INFO, self.topic: messages.BOXES}

    def sense(self, instant: Instant, random: np.random.Generator) -> list[Message]:
        """Return the calibration and the boxes of one image."""
        points, sizes, ids, classes = self._objects(instant, random)
        focal, (cx, cy) = self.focal_length, np.divide(self.size, 2).tolist()
        centres = self._rays(points, random) * focal + (cx, cy)
        halves = sizes / 2 * focal / points[:, 2:]
        low, high = np.clip([np.floor(centres - halves), np.ceil(centres + halves)], 0, self.size)
        rows = np.hstack([(low + high) / 2, high - low]).tolist()
        boxes = [
            Box(u, v, width, height, label, name)
            for (u, v, width, height), label, name in zip(rows, classes, ids, strict=True)
            if width and height
        ]
        return [
            messages.camera_info_message(
                instant.stamp,
                self.size,
                (focal, focal, cx, cy),
                topic=self.info_topic,
                frame=self.frame,
            ),
            messages.boxes_message(instant.stamp, boxes, self.topic, self.frame),
        ]


@dataclass(frozen=True, kw_only=True)
class TagCamera(Camera):
    """The poses of square tags, sent as transforms while they are seen."""

    name: str = "tags"
    topic: str = "/tf"
    frame: str = "tag_camera"
    reach: float = 5.0
    pixel_noise: float = 0.5
    depth_noise: float = 0.004  # at 1 m; it grows with the square of the range
    tilt_noise: float = 0.01  # rad at 1 m; it grows with the range
    flips: float = 0.25  # their chance at `reach`; it grows with the square of the range

    @property
    def types(self) -> dict[str, str]:
        """The message type on its topic."""
        return {self.topic: messages.TRANSFORMS}

    def sense(self, instant: Instant, random: np.random.Generator) -> list[Message]:
        """Return the tags of one image, and no message if it shows none."""
        tags, to_camera = instant.world.tags, (instant.base @ self.mount).inverse()
        found, points = self._found(instant, tags, random)
        # Half of the misread ids belong to no tag of this place.
        numbers = self._misread(found, max(2 * len(tags.sizes), 1), random).tolist()
        seen = []
        for index, number, point in zip(found, numbers, points, strict=True):
            true = to_camera @ Transform(0.0, 0.0, 0.0, *tags.orientations[index].tolist())
            turn = Transform(0.0, 0.0, 0.0, *true[3:])
            if -point @ turn.rotate(0.0, 0.0, 1.0) > math.cos(_STEEPEST_TAG) * math.hypot(*point):
                seen.append((messages.tag_frame(number), self._measured(point, turn, random)))
        return [messages.tags_message(instant.stamp, seen, self.frame)] if seen else []

    def _measured(self, point: Floats, turn: Transform, random: np.random.Generator) -> Transform:
        distance, noise = math.hypot(*point), heavy_tailed(random, 4)
        sight = point / distance
        if random.random() < self.flips * (distance / self.reach) ** 2:
            # The other pose that gives nearly the same image: the normal mirrored in the ray.
            turn = turned(*(math.pi * sight).tolist()) @ turn @ _HALF_TURN
        # A turn about the ray shows far better than a tilt does.
        tilt = self.tilt_noise * distance * (noise[:3] - 0.8 * sight * (sight @ noise[:3]))
        scale = 1 + _DEPTH_SCALE_ERROR * self.biases[1] + self.depth_noise * distance * noise[3]
        place = np.append(self._rays(point[None], random), 1.0) * point[2] * scale
        return Transform(*place.tolist()) @ turned(*tilt.tolist()) @ turn
