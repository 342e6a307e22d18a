"""Landmarks as RViz markers: a dot for each, and the outline of its 95 % region."""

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

MOST_OUTLINES = 1000  # the nearest; more would take megabytes a second
_SIDES = 16
_RADIUS_95 = np.sqrt(-2 * np.log(0.05))
_ANGLES = np.repeat(np.linspace(0, 2 * np.pi, _SIDES + 1), 2)[1:-1]  # both ends of each side
_PLACEHOLDER = (1.25e300, -2.5e300, 3.75e300)


def landmark_markers(landmarks: LandmarkMap, estimate: Estimate, frame: str) -> bytes:
    """Return a serialised visualization_msgs/MarkerArray."""
    positions = landmarks.positions
    if not len(positions):
        return serialize_message(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
    dots = _marker("landmarks", Marker.SPHERE_LIST, 0.3, ColorRGBA(r=0.1, g=0.7, b=0.3, a=1.0))
    lines = _marker("covariance", Marker.LINE_LIST, 0.03, ColorRGBA(r=1.0, g=0.6, b=0.1, a=0.8))
    dots.scale.y = dots.scale.z = dots.scale.x
    for marker in dots, lines:
        marker.header.frame_id = frame
        set_time(marker.header.stamp, estimate.stamp)
    message = serialize_message(MarkerArray(markers=[dots, lines]))
    near = np.argsort(np.hypot(*(positions - estimate.pose[:2]).T))[:MOST_OUTLINES]
    for points in positions, _outlines(positions[near], landmarks.covariances[near]):
        message = cdr.with_points(message, _PLACEHOLDER, points)
    return message


def _marker(name: str, kind: int, size: float, colour: ColorRGBA) -> Marker:
    x, y, z = _PLACEHOLDER
    marker = Marker(ns=name, type=kind, color=colour, points=[Point(x=x, y=y, z=z)])
    marker.scale.x = size
    return marker


def _outlines(centres: Floats, covariances: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariances)
    half_axes = axes * (_RADIUS_95 * np.sqrt(np.maximum(variances, 0.0)))[:, None, :]
    offsets = half_axes @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    return (centres[:, None, :] + offsets.transpose(0, 2, 1)).reshape(-1, 2)
