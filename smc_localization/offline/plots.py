"""The report's plots. Each draws on the axes that it is handed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator
from matplotlib.transforms import Affine2D

from smc_localization.estimators.estimate import Status
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.offline.journal import STATUSES
from smc_localization.offline.overlay import Overlay
from smc_localization.offline.results import ODOMETRY, ONLINE, SMOOTHED, Results
from smc_localization.offline.verdict import Spell

STYLE = {
    "font.size": 9.5,
    "text.color": "#1f2933",
    "axes.edgecolor": "#9aa5b1",
    "axes.labelcolor": "#52606d",
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ecf0",
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.6,
    "lines.linewidth": 1.0,
    "agg.path.chunksize": 10_000,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_BLUE, _ORANGE, _GREEN, _RED, _GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#9aa5b1"
_PURPLE, _PALE = "#cc79a7", "#d5dbe1"
_MOST_LABELS, _MOST_PIXELS = 60, 2000
_BADGE: dict[str, Any] = {
    "color": "white",
    "weight": "bold",
    "bbox": {"boxstyle": "round", "facecolor": _RED, "edgecolor": "white"},
}
_PATH_COLOURS = {ONLINE: _ORANGE, SMOOTHED: _BLUE, ODOMETRY: _GREY}
_STATUS_COLOURS = {
    Status.WAITING: _GREY,
    Status.SEARCHING: _ORANGE,
    Status.TRACKING: _GREEN,
    Status.LOST: _RED,
}


def draw_map(axes: Axes, results: Results) -> None:
    """Draw the paths on the map, from above."""
    if results.overlay:
        _draw_overlay(axes, results.overlay)
    _draw_view(axes, results, [0, 1])
    if landmarks := results.landmarks:
        _name_tags(axes, landmarks.select(landmarks.tags != ""))
    _legend(axes)


def mark_places(axes: Axes, results: Results, spells: Sequence[Spell]) -> None:
    """Number the place where each spell of trouble began."""
    numbers: dict[tuple[float, float], list[str]] = {}
    near = np.ptp(axes.dataLim.get_points(), axis=0).max() / 25
    for number, spell in enumerate(spells, 1):
        place = place_of(results, spell)
        shared = next((other for other in numbers if math.dist(place, other) < near), place)
        numbers.setdefault(shared, []).append(str(number))
    for place, own in numbers.items():
        pointer = {"arrowstyle": "-", "color": _RED, "shrinkB": 0}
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


def mark_times(axes: Axes, results: Results, spells: Sequence[Spell]) -> None:
    """Shade each spell of trouble."""
    for spell in spells:
        axes.axvspan(
            *results.times_of(spell.first, spell.last),
            color=_RED,
            alpha=0.12,
            linewidth=1,
            zorder=0.6,
        )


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
        (overlay.on_walls, _GREEN, "scan points on walls"),
        (~overlay.on_walls, _RED, "off walls"),
    ):
        axes.plot(*overlay.points[which].T, ".", color=colour, ms=1.4, mew=0, alpha=0.6, zorder=1.3)
        axes.plot([], [], ".", color=colour, label=label)
    if overlay.on_walls.any():  # stray returns would make the map small
        axes.dataLim.update_from_data_xy(overlay.points[overlay.on_walls], ignore=True)
    axes.grid(False)
    axes.use_sticky_edges = False
    axes.autoscale()


def draw_side(axes: Axes, results: Results) -> None:
    """Draw them from the side along which the path is longest."""
    along = int(np.ptp(results.paths[SMOOTHED].positions[:, :2], axis=0).argmax())
    _draw_view(axes, results, [along, 2])


def _draw_landmarks(axes: Axes, landmarks: LandmarkMap, shown: list[int]) -> None:
    tagged = landmarks.tags != ""
    for which, marker, colour, label in (
        (~tagged, "o", _GREEN, "landmarks"),
        (tagged, "s", _PURPLE, "landmarks with ids"),
    ):
        if which.any():
            places = landmarks.positions[which][:, shown]
            axes.plot(*places.T, marker, color=colour, markersize=3, label=label)


def _draw_view(axes: Axes, results: Results, shown: list[int]) -> None:
    if results.landmarks:
        _draw_landmarks(axes, results.landmarks, shown)
    if results.truth is not None:
        truth = results.truth[:, shown]
        axes.plot(*truth.T, color=_PALE, linewidth=5, label="truth", zorder=1.5)
    if SMOOTHED in results.paths:
        for name, width in ((ONLINE, 2.0), (SMOOTHED, 1.0)):
            path = results.paths[name].positions[:, shown]
            axes.plot(*path.T, color=_PATH_COLOURS[name], linewidth=width, label=name)
    else:
        path, tracking = results.paths[ONLINE].positions[:, shown], results.journal.tracking()
        axes.plot(*np.where(tracking, path.T, np.nan), color=_BLUE, label="tracking")
        if not tracking.all():
            axes.plot(*path[~tracking].T, "x", color=_ORANGE, ms=4, label="searching or lost")
    first = 0 if SMOOTHED in results.paths else results.journal.tracking().argmax()
    start = results.paths[results.best].positions[first, shown]
    axes.plot(*start, "o", color="#1f2933", markerfacecolor="white", label="start")
    # Odometry may stray far, and the map is what is to be seen.
    bounds, odometry = axes.dataLim.frozen(), results.odometry_in_map[:, shown]
    axes.plot(*odometry.T, "--", color=_GREY, linewidth=0.8, label=ODOMETRY, zorder=1.4)
    axes.dataLim.set(bounds)
    axes.set(xlabel=f"{'xyz'[shown[0]]} [m]", ylabel=f"{'xyz'[shown[1]]} [m]")
    axes.set_aspect("equal", adjustable="datalim")


def draw_height(axes: Axes, results: Results) -> None:
    """Draw each path's z."""
    if results.truth is not None:
        time = results.since_start(results.errors[SMOOTHED].stamps)
        axes.plot(time, results.truth[:, 2], color=_PALE, linewidth=5, label="truth")
    time = results.since_start(results.paths[ONLINE].stamps)
    axes.plot(time, results.odometry_in_map[:, 2], "--", color=_GREY, label=ODOMETRY)
    for name in (ONLINE, SMOOTHED):
        axes.plot(time, results.paths[name].positions[:, 2], color=_PATH_COLOURS[name], label=name)
    axes.set(ylabel="height [m]")
    _legend(axes)


def draw_errors(axes: Axes, results: Results) -> None:
    """Draw each path's distance from the truth."""
    for name, (stamps, distances) in results.errors.items():
        floored = np.maximum(distances, 1e-3)
        label = f"{name}, aligned"
        axes.plot(results.since_start(stamps), floored, color=_PATH_COLOURS[name], label=label)
    if errors := results.unaligned.get(ONLINE):
        time, floored = results.since_start(errors.stamps), np.maximum(errors.distances, 1e-3)
        axes.plot(time, floored, color=_RED, label="online, not aligned")
    _logarithmic(axes, "error [m]")
    _legend(axes)


def draw_status(axes: Axes, results: Results) -> None:
    """Draw a band whose colour is the status."""
    stamps, updates = results.journal.updates()
    time = results.since_start(stamps)
    starts = np.flatnonzero(np.diff(updates["status"], prepend=-1))
    spans = np.column_stack([time[starts], np.diff(time[starts], append=time[-1])])
    for index, status in enumerate(STATUSES):
        if share := np.mean(updates["status"] == index):
            own = spans[updates["status"][starts] == index].tolist()
            label = f"{status.value} ({100 * share:.1f} %)"
            # On top, so that a moment without `tracking` shows even in an hour.
            layer = 1 if status is Status.TRACKING else 2
            axes.broken_barh(own, (0, 1), color=_STATUS_COLOURS[status], label=label, zorder=layer)
    axes.set(ylabel="status", yticks=[], ylim=(0, 1))
    _legend(axes)


def draw_spread(axes: Axes, results: Results) -> None:
    """Draw the uncertainty that the filter stated."""
    stamps, updates = results.journal.updates()
    spread = np.maximum(np.sqrt(updates["var_x"] + updates["var_y"] + updates["var_z"]), 1e-3)
    axes.plot(results.since_start(stamps), spread, color=_BLUE)
    _logarithmic(axes, "position σ [m]")


def draw_particles(axes: Axes, results: Results) -> None:
    """Draw the particle count and the effective sample size."""
    stamps, updates = results.journal.updates()
    time = results.since_start(stamps)
    axes.plot(time, updates["ess"], color=_BLUE, linewidth=0.5, label="effective sample size")
    axes.plot(time, updates["particles"], color=_ORANGE, label="particles")
    axes.set(ylabel="particles", ylim=(0, 1.05 * updates["particles"].max()))
    _legend(axes)


def draw_observations(axes: Axes, results: Results) -> None:
    """Draw how much each update had to go on."""
    stamps, updates = results.journal.updates()
    axes.plot(results.since_start(stamps), updates["observations"], color=_GREEN, linewidth=0.5)
    axes.set(ylabel="observations", ylim=(0, updates["observations"].max() + 1))


def draw_timing(axes: Axes, results: Results) -> None:
    """Draw how long each update took."""
    stamps, updates = results.journal.updates()
    floored = np.maximum(updates["update_ms"], 1e-3)
    axes.plot(results.since_start(stamps), floored, ".", color=_BLUE, markersize=1.5)
    _logarithmic(axes, "update [ms]")


def _logarithmic(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, yscale="log")
    low, high = np.log10(axes.dataLim.intervaly)
    axes.set_ylim(10 ** np.floor(low), 10 ** (np.floor(high) + 1))  # at least two labelled ticks
    axes.yaxis.set_major_locator(LogLocator(numticks=6))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=7, borderaxespad=0.1, borderpad=0.1)
