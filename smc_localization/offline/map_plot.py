"""The report's picture of the paths on the map."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.offline.overlay import Overlay
from smc_localization.offline.plots import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE,
    PATH_COLOURS,
    PURPLE,
    RED,
    WIDTH,
    add_legend,
)
from smc_localization.offline.results import ODOMETRY, ONLINE, SMOOTHED, Results
from smc_localization.offline.verdict import Spell

_MOST_LABELS, _MOST_PIXELS = 60, 2000
_BADGE: dict[str, Any] = {
    "color": "white",
    "weight": "bold",
    "bbox": {"boxstyle": "round", "facecolor": RED, "edgecolor": "white"},
}


def map_figure(results: Results, spells: Sequence[Spell]) -> Figure:
    """Return the view from above and, in 6-DoF, one from the side."""
    heights = (7.0, 3.5) if results.spatial else (7.0,)
    if results.overlay and results.overlay.on_walls.any():
        wide, high = np.ptp(results.overlay.points[results.overlay.on_walls], axis=0) + 1.0
        heights = (float(np.clip(WIDTH * high / wide + 1.0, 4.0, 10.0)),)
    figure = Figure((WIDTH, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), height_ratios=heights)
    _draw_map(figure.add_subplot(grid[0]), results)
    _mark_places(figure.axes[0], results, spells)
    if results.spatial:
        _draw_side(figure.add_subplot(grid[1]), results)
    return figure


def _draw_map(axes: Axes, results: Results) -> None:
    """Draw the paths on the map, from above."""
    if results.overlay:
        _draw_overlay(axes, results.overlay)
    _draw_view(axes, results, [0, 1])
    if landmarks := results.landmarks:
        _name_tags(axes, landmarks.select(landmarks.tags != ""))
    add_legend(axes)


def _mark_places(axes: Axes, results: Results, spells: Sequence[Spell]) -> None:
    """Number the place where each spell of trouble began."""
    numbers: dict[tuple[float, float], list[str]] = {}
    near = np.ptp(axes.dataLim.get_points(), axis=0).max() / 25
    for number, spell in enumerate(spells, 1):
        place = place_of(results, spell)
        shared = next((other for other in numbers if math.dist(place, other) < near), place)
        numbers.setdefault(shared, []).append(str(number))
    for place, own in numbers.items():
        pointer = {"arrowstyle": "-", "color": RED, "shrinkB": 0}
        axes.annotate(
            ", ".join(own),
            place,
            (14, 14),
            textcoords="offset points",
            arrowprops=pointer,
            **_BADGE,
        )


def place_of(results: Results, spell: Spell) -> tuple[float, float]:
    """Return the x and y just before a spell, since its own poses may be anywhere."""
    row = spell.first - 1 if spell.first else spell.last
    x, y, _ = results.paths[results.best].positions[row]
    return x, y


def _name_tags(axes: Axes, tagged: LandmarkMap) -> None:
    if len(tagged.tags) <= _MOST_LABELS:
        for tag, place in zip(tagged.tags, tagged.positions[:, :2], strict=True):
            name = tag.rpartition(":")[2][:16]
            axes.annotate(name, place, (4, 3), textcoords="offset points", size=8, parse_math=False)


def _draw_overlay(axes: Axes, overlay: Overlay) -> None:
    """Draw the scans, and under them the part of the map that they cover."""
    grid = overlay.grid
    # Of a block of cells the most occupied, so that thin walls outlast the shrinking.
    block = -(-max(grid.cells.shape) // _MOST_PIXELS)
    cells = grid.cells
    for axis in (0, 1):
        cells = np.maximum.reduceat(cells, np.arange(0, cells.shape[axis], block), axis)
    height, width = np.multiply(cells.shape, block * grid.resolution)
    bounds = axes.dataLim.frozen()
    axes.imshow(
        np.where(cells < 0, 0.1, cells.astype(np.float32) / 100),
        cmap="gray_r",
        vmin=0.0,
        vmax=1.2,
        origin="lower",
        extent=(0, width, 0, height),
        transform=Affine2D().rotate(grid.origin[2]).translate(*grid.origin[:2]) + axes.transData,
    )
    axes.dataLim.set(bounds)
    for which, colour, label in (
        (overlay.on_walls, GREEN, "scan points on walls"),
        (~overlay.on_walls, RED, "off walls"),
    ):
        axes.plot(*overlay.points[which].T, ".", color=colour, ms=1.4, mew=0, alpha=0.6, zorder=1.3)
        axes.plot([], [], ".", color=colour, label=label)
    if overlay.on_walls.any():  # stray returns would make the map small
        axes.dataLim.update_from_data_xy(overlay.points[overlay.on_walls], ignore=True)
    axes.grid(False)
    axes.use_sticky_edges = False
    axes.autoscale()


def _draw_side(axes: Axes, results: Results) -> None:
    """Draw them from the side along which the path is longest."""
    along = int(np.ptp(results.paths[SMOOTHED].positions[:, :2], axis=0).argmax())
    _draw_view(axes, results, [along, 2])


def _draw_landmarks(axes: Axes, landmarks: LandmarkMap, shown: list[int]) -> None:
    tagged = landmarks.tags != ""
    for which, marker, colour, label in (
        (~tagged, "o", GREEN, "landmarks"),
        (tagged, "s", PURPLE, "landmarks with ids"),
    ):
        if which.any():
            places = landmarks.positions[which][:, shown]
            axes.plot(*places.T, marker, color=colour, markersize=3, label=label)


def _draw_view(axes: Axes, results: Results, shown: list[int]) -> None:
    if results.landmarks:
        _draw_landmarks(axes, results.landmarks, shown)
    if results.truth is not None:
        truth = results.truth[:, shown]
        axes.plot(*truth.T, color=PALE, linewidth=5, label="truth", zorder=1.5)
    if SMOOTHED in results.paths:
        for name, width in ((ONLINE, 2.0), (SMOOTHED, 1.0)):
            path = results.paths[name].positions[:, shown]
            axes.plot(*path.T, color=PATH_COLOURS[name], linewidth=width, label=name)
    else:
        path, tracking = results.paths[ONLINE].positions[:, shown], results.journal.tracking()
        axes.plot(*np.where(tracking, path.T, np.nan), color=BLUE, label="tracking")
        if not tracking.all():
            axes.plot(*path[~tracking].T, "x", color=ORANGE, ms=4, label="searching or lost")
    first = 0 if SMOOTHED in results.paths else results.journal.tracking().argmax()
    start = results.paths[results.best].positions[first, shown]
    axes.plot(*start, "o", color="#1f2933", markerfacecolor="white", label="start")
    # Odometry may stray far, and the map is what is to be seen.
    bounds, odometry = axes.dataLim.frozen(), results.odometry_in_map[:, shown]
    axes.plot(*odometry.T, "--", color=GREY, linewidth=0.8, label=ODOMETRY, zorder=1.4)
    axes.dataLim.set(bounds)
    axes.set(xlabel=f"{'xyz'[shown[0]]} [m]", ylabel=f"{'xyz'[shown[1]]} [m]")
    axes.set_aspect("equal", adjustable="datalim")
