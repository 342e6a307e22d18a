"""Markers for RViz: landmarks with their outlines and names, particles, and the status."""

from functools import cache
from itertools import combinations

import numpy as np
from geometry_msgs.msg import Point
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.poses import compose
from smc_localization.geometry.transform import Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.ros import cdr
from smc_localization.ros.conversion import set_time

MOST_OUTLINES = 1000  # ellipses, of the nearest; more would take megabytes a second
MOST_LABELS = 50  # the nearest; each is a marker of its own
MOST_PARTICLES = 500
_LABEL_LIFE = 3  # seconds
_SIDES = 16
_RADIUS_95 = {2: np.sqrt(5.991465), 3: np.sqrt(7.814728)}
_DOT = {2: 0.3, 3: 0.12}  # metres
_ANGLES = np.repeat(np.linspace(0, 2 * np.pi, _SIDES + 1), 2)[1:-1]  # both ends of each side
_PLACEHOLDER = (1.25e300, -2.5e300, 3.75e300)
_LIGHTEST, _HEAVIEST = np.array([(0.2, 0.3, 1.0, 1.0), (1.0, 0.9, 0.1, 1.0)])
_STATUS_COLOURS = {
    Status.WAITING: ColorRGBA(r=0.6, g=0.6, b=0.6, a=1.0),
    Status.SEARCHING: ColorRGBA(r=1.0, g=0.6, b=0.0, a=1.0),
    Status.TRACKING: ColorRGBA(r=0.0, g=0.7, b=0.2, a=1.0),
    Status.LOST: ColorRGBA(r=1.0, g=0.1, b=0.1, a=1.0),
}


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


def particle_marker(poses: Floats, weights: Floats, estimate: Estimate, frame: str) -> bytes:
    """Return a serialised Marker: a stroke along each heading, from blue to the heaviest's yellow.

    Of many particles, it shows an even sample by weight.
    """
    ranks = np.linspace(len(weights) - 1, 0, min(len(weights), MOST_PARTICLES)).astype(int)[::-1]
    shown = np.argsort(weights)[ranks]
    size, shares = _size(estimate), weights[shown, None] / weights.max()
    tips = compose(poses[shown], np.array(Transform(3 * size)))
    ends = np.stack([poses[shown, :3], tips[:, :3]], axis=1)
    ends[:, :, 2] += shares * size / 10  # so that the heavy ones lie on top
    colours = np.repeat(_LIGHTEST + shares * (_HEAVIEST - _LIGHTEST), 2, axis=0)
    strokes = _marker("particles", Marker.LINE_LIST, size / 8, ColorRGBA(a=1.0))
    strokes.header.frame_id = frame
    return cdr.with_points(serialize_message(strokes), _PLACEHOLDER, ends.reshape(-1, 3), colours)


def status_marker(status: Status, estimate: Estimate | None, frame: str) -> Marker:
    """Return the status and the effective sample size, as text beside the last pose."""
    text = Marker(ns="status", type=Marker.TEXT_VIEW_FACING, color=_STATUS_COLOURS[status])
    text.header.frame_id, text.text = frame, status.value
    if estimate and status is not Status.WAITING:
        text.text += f" ESS {estimate.ess:.0f}/{estimate.particles}"
    size, (x, y, z) = (_size(estimate), estimate.pose[:3]) if estimate else (_DOT[2], (0, 0, 0))
    _place_text(text, (x, y + 3 * size, z + 6 * size), 2 * size)
    return text


def _size(estimate: Estimate) -> float:
    return _DOT[2 if len(estimate.covariance) == 3 else 3]


def _place_text(marker: Marker, position: tuple[float, float, float], height: float) -> None:
    place = marker.pose.position
    place.x, place.y, place.z = map(float, position)
    marker.scale.x, marker.scale.z = height / 3, height  # to RViz2, x is the width of a space


def _labels(landmarks: LandmarkMap, size: float) -> list[Marker]:
    named = np.flatnonzero((landmarks.tags != "") | (landmarks.classes != ""))[:MOST_LABELS]
    labels = [_label(slot) for slot in range(len(named))]
    for label, k in zip(labels, named, strict=True):
        label.text = f"{landmarks.classes[k]} {landmarks.tags[k]}".strip()
        x, y, z = np.append(landmarks.positions[k], 0.0)[:3].tolist()
        _place_text(label, (x, y + 1.5 * size, z + 1.5 * size), 1.5 * size)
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
