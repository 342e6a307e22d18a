"""From the messages of vision to the front ends' arrays."""

import math

import numpy as np

from smc_localization.models.boxes import Box
from smc_localization.models.camera import Camera, Pinhole
from smc_localization.models.detections import Detections
from smc_localization.pipeline.messages import Message

MOST_DETECTIONS = 10_000
_TOO_MANY = f"have over {MOST_DETECTIONS:,} detections"
_FISHEYES = "equidistant", "fisheye", "kannala_brandt"
_PINHOLES = "plumb_bob", "rational_polynomial", "radtan", ""


def read_detections(message: Message) -> tuple[Detections, int] | str:
    """Return the objects of a Detection3DArray, or what is wrong with it."""
    items = message.detections
    if len(items) > MOST_DETECTIONS:
        return _TOO_MANY
    points, covariances = np.zeros((len(items), 3)), np.zeros((len(items), 36))
    classes = []
    for k, item in enumerate(items):
        results = _best_first(item)
        # A result's position comes first: some cameras' drivers put pixels in the box.
        placed = [result for result in results if any(_position(result.pose.pose))]
        points[k] = _position(placed[0].pose.pose if placed else item.bbox.center)
        if results:
            covariances[k] = (placed or results)[0].pose.covariance
        classes.append(_class(results))
    ids = [item.id for item in items]
    return Detections(points, covariances.reshape(-1, 6, 6)[:, :3, :3], ids, classes), 0


def read_boxes(message: Message) -> tuple[list[Box], int] | str:
    """Return the boxes of a Detection2DArray, or what is wrong with it."""
    if len(message.detections) > MOST_DETECTIONS:
        return _TOO_MANY
    boxes = []
    for item in message.detections:
        box, centre = item.bbox, item.bbox.center.position
        boxes.append(Box(centre.x, centre.y, box.size_x, box.size_y, _class(_best_first(item))))
    return boxes, 0


def camera_of(message: Message) -> Camera | str:
    """Return the camera of a CameraInfo, or what is wrong, to follow "the messages on TOPIC"."""
    k, p, d = ([float(value) for value in part] for part in (message.k, message.p, message.d))
    if not (k[0] > 0.0 and k[4] > 0.0 and math.isfinite(sum(k + p + d))):
        return "are of a camera that is not calibrated"
    if not (message.width and message.height):
        return "give no image size"
    model = message.distortion_model.lower()
    fisheye = model in _FISHEYES
    if any(d[4 if fisheye else 8 if model in _PINHOLES else 0 :]):
        return f"have a distortion model that is not supported: {model} with {len(d)} coefficients"
    roi, across, down = message.roi, message.binning_x or 1, message.binning_y or 1

    def published(fx: float, fy: float, cx: float, cy: float) -> Pinhole:
        return Pinhole(
            fx / across, fy / down, (cx - roi.x_offset) / across, (cy - roi.y_offset) / down
        )

    raw = published(k[0], k[4], k[2], k[5])
    return Camera(
        (roi.width or message.width) / across,
        (roi.height or message.height) / down,
        raw,
        published(p[0], p[5], p[2], p[6]) if p[0] > 0.0 and p[5] > 0.0 else raw,
        tuple((d + [0.0] * 8)[:8]),
        fisheye,
    )


def _best_first(detection: Message) -> list[Message]:
    return sorted(detection.results, key=lambda result: -result.hypothesis.score)


def _class(results: list[Message]) -> str:
    return results[0].hypothesis.class_id if results else ""


def _position(pose: Message) -> tuple[float, float, float]:
    return pose.position.x, pose.position.y, pose.position.z
