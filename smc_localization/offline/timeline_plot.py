"""The report's picture of a run over time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Status
from smc_localization.offline.journal import STATUSES
from smc_localization.offline.plots import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE,
    PATH_COLOURS,
    RED,
    WIDTH,
    add_legend,
)
from smc_localization.offline.results import ODOMETRY, ONLINE, SMOOTHED, Results
from smc_localization.offline.verdict import Spell

_PANEL, _GAP, _MARGINS = 1.0, 0.3, 0.8  # inches
_LEAST_PAUSE, _PAUSE_STEPS = 2.0, 5  # seconds, and usual steps between updates
_STATUS_COLOURS = {
    Status.WAITING: GREY,
    Status.SEARCHING: ORANGE,
    Status.TRACKING: GREEN,
    Status.LOST: RED,
}


def timeline_figure(results: Results, spells: Sequence[Spell]) -> Figure:
    """Return the panels, one above the other."""
    heights = {
        _draw_status: 0.35,
        **({_draw_errors: 1.6} if results.errors else {}),
        **({_draw_height: 1.2} if results.spatial else {}),
        _draw_spread: 1.0,
        _draw_particles: 1.2,
        _draw_observations: 1.0,
        _draw_timing: 1.0,
    }
    # Fixed margins, since a layout engine would draw every panel twice more.
    inches = _MARGINS + _PANEL * sum(heights.values()) + _GAP * (len(heights) - 1)
    figure = Figure((WIDTH, inches))
    grid = figure.add_gridspec(
        len(heights),
        height_ratios=list(heights.values()),
        left=0.08,
        right=0.985,
        bottom=0.6 * _MARGINS / inches,
        top=1.0 - 0.4 * _MARGINS / inches,
        hspace=_GAP / _PANEL / np.mean(list(heights.values())),
    )
    for draw, axes in zip(heights, np.ravel(np.array(grid.subplots(sharex=True))), strict=True):
        draw(axes, results)
        _mark_times(axes, results, spells)
        axes.margins(x=0)
        axes.yaxis.set_label_coords(-0.06, 0.5)
    figure.axes[-1].set_xlabel("time since the start [s]")
    return figure


def _mark_times(axes: Axes, results: Results, spells: Sequence[Spell]) -> None:
    """Shade each spell of trouble."""
    for spell in spells:
        start, end = results.times[[spell.first, spell.last]]
        axes.axvspan(start, end, color=RED, alpha=0.12, linewidth=1, zorder=0.6)


def _draw_height(axes: Axes, results: Results) -> None:
    """Draw each path's z."""
    if results.truth is not None:
        time = results.since_start(results.errors[SMOOTHED].stamps)
        axes.plot(time, results.truth[:, 2], color=PALE, linewidth=5, label="truth")
    time = results.times
    axes.plot(time, results.odometry_in_map[:, 2], "--", color=GREY, label=ODOMETRY)
    for name in (ONLINE, SMOOTHED):
        axes.plot(time, results.paths[name].positions[:, 2], color=PATH_COLOURS[name], label=name)
    axes.set(ylabel="height [m]")
    add_legend(axes)


def _draw_errors(axes: Axes, results: Results) -> None:
    """Draw each path's distance from the truth."""
    lines = [(own, PATH_COLOURS[name], f"{name}, aligned") for name, own in results.errors.items()]
    if errors := results.unaligned.get(ONLINE):
        lines.append((errors, RED, "online, not aligned"))
    for (stamps, distances), colour, label in lines:
        time, floored = results.since_start(stamps), np.maximum(distances, 1e-3)
        axes.plot(time, floored, color=colour, label=label)
    _logarithmic(axes, "error [m]")
    add_legend(axes)


def _draw_status(axes: Axes, results: Results) -> None:
    """Draw a band whose colour is the status."""
    time, updates = results.updates()
    starts = np.flatnonzero(np.diff(updates["status"], prepend=-1))
    spans = np.column_stack([time[starts], np.diff(time[starts], append=results.seconds)])
    for index, status in enumerate(STATUSES):
        if share := np.mean(updates["status"] == index):
            own = spans[updates["status"][starts] == index].tolist()
            label = f"{status.value} ({100 * share:.1f} %)"
            # On top, so that a moment without `tracking` shows even in an hour.
            layer = 1 if status is Status.TRACKING else 2
            axes.broken_barh(own, (0, 1), color=_STATUS_COLOURS[status], label=label, zorder=layer)
    axes.set(ylabel="status", yticks=[], ylim=(0, 1))
    add_legend(axes)


def _draw_spread(axes: Axes, results: Results) -> None:
    """Draw the uncertainty that the filter stated."""
    time, updates = results.updates()
    spread = np.maximum(np.sqrt(updates["var_x"] + updates["var_y"] + updates["var_z"]), 1e-3)
    axes.plot(*_with_gaps(time, spread), color=BLUE)
    _logarithmic(axes, "position σ [m]")


def _draw_particles(axes: Axes, results: Results) -> None:
    """Draw the particle count and the effective sample size."""
    time, updates = results.updates()
    ess = _with_gaps(time, updates["ess"])
    axes.plot(*ess, color=BLUE, linewidth=0.5, label="effective sample size")
    axes.plot(time, updates["particles"], color=ORANGE, label="particles")
    axes.set(ylabel="particles", ylim=(0, 1.05 * updates["particles"].max()))
    add_legend(axes)


def _draw_observations(axes: Axes, results: Results) -> None:
    """Draw how much each update had to go on."""
    time, updates = results.updates()
    counts = _with_gaps(time, updates["observations"])
    axes.plot(*counts, color=GREEN, linewidth=0.5)
    axes.set(ylabel="observations", ylim=(0, updates["observations"].max() + 1))


def _draw_timing(axes: Axes, results: Results) -> None:
    """Draw how long each update took."""
    time, updates = results.updates()
    floored = np.maximum(updates["update_ms"], 1e-3)
    axes.plot(time, floored, ".", color=BLUE, markersize=1.5)
    _logarithmic(axes, "update [ms]")


def _with_gaps(time: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Break a line where updates pause, as between tags: it would show some that never were."""
    steps = np.diff(time)
    usual = np.median(steps) if len(steps) else 0.0
    pauses = np.flatnonzero(steps > max(_LEAST_PAUSE, _PAUSE_STEPS * usual)) + 1
    return np.insert(time, pauses, np.nan), np.insert(values.astype(float), pauses, np.nan)


def _logarithmic(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, yscale="log")
    low, high = np.log10(axes.dataLim.intervaly)
    axes.set_ylim(10 ** np.floor(low), 10 ** (np.floor(high) + 1))  # at least two labelled ticks
    axes.yaxis.set_major_locator(LogLocator(numticks=6))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
