"""Landmarks as RViz markers: a dot for each, the outline of its 95 % region, and its name."""

from functools import cache
from itertools import combinations

import numpy as np
from geometry_msgs.msg import Point
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.ros import cdr
from smc_localization.ros.conversion import set_time

MOST_OUTLINES = 1000  # ellipses, of the nearest; more would take megabytes a second
MOST_LABELS = 50  # the nearest; each is a marker of its own
_LABEL_LIFE = 3  # seconds
_SIDES = 16
_RADIUS_95 = {2: np.sqrt(5.991465), 3: np.sqrt(7.814728)}
_DOT = {2: 0.3, 3: 0.12}  # metres
_ANGLES = np.repeat(np.linspace(0, 2 * np.pi, _SIDES + 1), 2)[1:-1]  # both ends of each side
_PLACEHOLDER = (1.25e300, -2.5e300, 3.75e300)


def landmark_markers(landmarks: LandmarkMap, estimate: Estimate, frame: str) -> bytes:
    """Return a serialised visualization_msgs/MarkerArray."""
    positions = landmarks.positions
    if not len(positions):
        return serialize_message(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
    dimension = positions.shape[1]
    size = _DOT[dimension]
    dots = _marker("landmarks", Marker.SPHERE_LIST, size, ColorRGBA(r=0.1, g=0.7, b=0.3, a=1.0))
    lines = _marker(
        "covariance", Marker.LINE_LIST, size / 10, ColorRGBA(r=1.0, g=0.6, b=0.1, a=0.8)
    )
    dots.scale.y = dots.scale.z = size
    nearest = np.argsort(np.linalg.norm(positions - estimate.pose[:dimension], axis=1))
    markers = [dots, lines, *_labels(landmarks.select(nearest[:MOST_OUTLINES]), size)]
    for marker in markers:
        marker.header.frame_id = frame
        set_time(marker.header.stamp, estimate.stamp)
    message = serialize_message(MarkerArray(markers=markers))
    near = nearest[: MOST_OUTLINES // (3 if dimension == 3 else 1)]
    for points in positions, _outlines(positions[near], landmarks.covariances[near]):
        message = cdr.with_points(message, _PLACEHOLDER, points)
    return message


def _labels(landmarks: LandmarkMap, size: float) -> list[Marker]:
    named = np.flatnonzero((landmarks.tags != "") | (landmarks.classes != ""))[:MOST_LABELS]
    labels = [_label(slot) for slot in range(len(named))]
    for label, k in zip(labels, named, strict=True):
        label.text = f"{landmarks.classes[k]} {landmarks.tags[k]}".strip()
        x, y, z = np.append(landmarks.positions[k], 0.0)[:3].tolist()
        place = label.pose.position
        place.x, place.y, place.z, label.scale.z = x, y, z + 1.5 * size, 1.5 * size
    return labels


@cache  # making a marker takes longer than filling it
def _label(slot: int) -> Marker:
    colour = ColorRGBA(r=0.3, g=0.6, b=1.0, a=1.0)
    label = Marker(ns="labels", id=slot, type=Marker.TEXT_VIEW_FACING, color=colour)
    label.lifetime.sec = _LABEL_LIFE
    return label


def _marker(name: str, kind: int, size: float, colour: ColorRGBA) -> Marker:
    x, y, z = _PLACEHOLDER
    marker = Marker(ns=name, type=kind, color=colour, points=[Point(x=x, y=y, z=z)])
    marker.scale.x = size
    return marker


def _outlines(centres: Floats, covariances: Floats) -> Floats:
    """Return the ends of the sides of an ellipse for each two of the principal axes."""
    dimension = centres.shape[1]
    variances, axes = np.linalg.eigh(covariances)
    half_axes = axes * (_RADIUS_95[dimension] * np.sqrt(np.maximum(variances, 0.0)))[:, None, :]
    circle = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    circles = np.hstack(
        [np.eye(dimension)[:, p] @ circle for p in combinations(range(dimension), 2)]
    )
    return (centres[:, None, :] + (half_axes @ circles).transpose(0, 2, 1)).reshape(-1, dimension)
