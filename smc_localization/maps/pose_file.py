"""The pose that the localizer keeps across a restart."""

import json
import math
from pathlib import Path

from smc_localization.base.errors import InputError
from smc_localization.base.files import read_text, write_atomically
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid

_FORMAT, _VERSION = "smc_localization/pose", 1
_LARGEST_FILE = 10_000  # bytes


def write_pose(path: Path, pose: Transform, grid: OccupancyGrid) -> None:
    """Write a pose, and which map it is in."""
    document = {"format": _FORMAT, "version": _VERSION, "map": _outline(grid)}
    document |= {"x": pose.x, "y": pose.y, "yaw": pose.yaw}
    write_atomically(path, json.dumps(document) + "\n")


def read_pose(path: Path, grid: OccupancyGrid) -> Transform:
    """Return the saved pose. One in another map is refused; one in a retouched map is not."""
    try:
        document = json.loads(read_text(path, "the saved pose", _LARGEST_FILE))
        x, y, yaw = (float(document[key]) for key in ("x", "y", "yaw"))
        usable = (document["format"], document["version"]) == (_FORMAT, _VERSION)
        # A map that comes by topic has its resolution in single precision.
        pairs = zip(document["map"], _outline(grid), strict=True)
        same_map = all(math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-6) for a, b in pairs)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        usable = False
    if not usable or not math.isfinite(x + y + yaw):
        raise InputError(f"{path} is not a saved pose of version {_VERSION}")
    if not same_map:
        raise InputError(f"the pose in {path} was saved in another map")
    return Transform.planar(x, y, yaw)


def _outline(grid: OccupancyGrid) -> list[float]:
    x, y, yaw = grid.origin
    return [*grid.cells.shape, grid.resolution, x, y, math.cos(yaw), math.sin(yaw)]
