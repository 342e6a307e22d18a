"""A replay on one self-contained page."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from smc_localization.maps.walls import REACH
from smc_localization.offline import plots
from smc_localization.offline.evaluation import Statistics
from smc_localization.offline.results import ODOMETRY, ONLINE, Results

_STYLE = """
body { margin: 0; background: #f2f4f7; color: #1f2933; font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1000px; margin: auto; padding: 24px 16px 48px; }
h1 { margin: 0 0 16px; font-size: 24px; overflow-wrap: anywhere; }
h2, summary { margin: 0; font-size: 17px; font-weight: 600; }
summary { cursor: pointer; }
section, details, .figures div {
  background: white; border: 1px solid #dfe3e8; border-radius: 8px; padding: 14px 18px; }
section, details { margin-top: 14px; overflow-x: auto; }
p { margin: 2px 0 10px; color: #52606d; }
.warning { margin: 0 0 14px; padding: 10px 18px; border-left: 4px solid #d55e00;
  background: #fff3e8; color: #1f2933; overflow-wrap: anywhere; }
.figures { display: grid; gap: 14px; margin: 0;
  grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); }
dt, dd small { color: #52606d; font-size: 13px; font-weight: 400; }
dd { margin: 0; font-size: 24px; font-weight: 600; }
dd small { display: block; }
img { display: block; width: 100%; height: auto; }
table { margin-top: 6px; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 0 4px 32px; border-bottom: 1px solid #e8ecf0; text-align: right; }
th { color: #52606d; font-weight: 500; }
.words td { text-align: left; vertical-align: top; overflow-wrap: anywhere; }
.words th { display: none; }
tr > :first-child { padding-left: 0; text-align: left; }
"""
_WIDTH, _DPI = 10.0, 160
_PATHS_NOTE = "Online is the pose as it was known at each moment."
_SCANS_NOTE = f"A sample of the scans, each at its pose. On a wall means within {REACH:g} m of one."


def report_page(results: Results) -> str:
    """Return the page. It loads nothing and runs nothing."""
    with matplotlib.rc_context(plots.STYLE):  # type: ignore[arg-type]
        path, timeline = _map_image(results), _timeline_image(results)
    parts = [
        f"<h1>{escape(results.title)}</h1>",
        *(f'<p class="warning">{escape(warning)}</p>' for warning in results.warnings),
        _headline(results),
        _section("Path and map", _SCANS_NOTE if results.overlay else _PATHS_NOTE, path),
    ]
    if results.errors:
        note = "Distance from the truth, after each path has been rigidly aligned with it."
        if results.unaligned:
            note += " Not aligned, it shows the error in the map, if the truth is in that frame."
        parts.append(_section("Accuracy", note, _table(results.error_table())))
    note = "How each sensor was used, and what the filter had learnt by the end."
    parts.append(_section("Sensors", note, _table([("", ""), *results.sensors.items()], "words")))
    parts.append(_section("Over time", "A point for every filter update.", timeline))
    if results.counters:
        note = "What the pipeline dropped, mended or applied."
        parts.append(
            _section("Input", note, _table([("event", "count"), *results.counters.items()]))
        )
    parameters = _table([("name", "value"), *sorted(results.parameters.items())])
    parts.append(f"<details><summary>Parameters</summary>{parameters}</details>")
    body = "\n".join(parts)
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(results.title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><main>\n{body}\n</main></body></html>\n"
    )


def _headline(results: Results) -> str:
    _, updates = results.journal.updates()
    median, slow = np.percentile(updates["update_ms"], (50, 99))
    speed = results.seconds / results.wall_seconds
    figures = [
        ("Path", f"{results.distance:,.0f} m", f"in {results.seconds:,.0f} s"),
        ("Median update", f"{median:.2f} ms", f"99 % &lt; {slow:.2f} ms"),
        ("Replay", f"{speed:,.0f} ×", "real time"),
    ]
    if results.landmarks:
        count = len(results.landmarks.ids)
        figures.insert(1, ("Landmarks", f"{count:,}", f"after {len(updates):,} updates"))
    if results.overlay:
        tracking = f"tracking {100 * results.journal.tracking().mean():.1f} %"
        figures.insert(0, ("Scans on walls", f"{100 * results.overlay.share:.1f} %", tracking))
    if results.errors:
        ours, odometry = (
            Statistics.of(results.errors[n].distances).rms for n in (ONLINE, ODOMETRY)
        )
        figures.insert(0, ("Aligned RMS", f"{ours:.3f} m", f"odometry {odometry:.3f}"))
    if results.unaligned:
        ours = Statistics.of(results.unaligned[ONLINE].distances).rms
        figures.insert(0, ("Unaligned RMS", f"{ours:.3f} m", "online"))
    cards = "".join(
        f"<div><dt>{name}</dt><dd>{value}<small>{note}</small></dd></div>"
        for name, value, note in figures
    )
    return f'<dl class="figures">{cards}</dl>'


def _map_image(results: Results) -> str:
    heights = (7.0, 3.5) if results.spatial else (7.0,)
    if results.overlay and results.overlay.on_walls.any():
        wide, high = np.ptp(results.overlay.points[results.overlay.on_walls], axis=0) + 1.0
        heights = (float(np.clip(_WIDTH * high / wide + 1.0, 4.0, 10.0)),)
    figure = Figure((_WIDTH, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), height_ratios=heights)
    plots.draw_map(figure.add_subplot(grid[0]), results)
    if results.spatial:
        plots.draw_side(figure.add_subplot(grid[1]), results)
    return _image(figure, "The paths on the map")


def _timeline_image(results: Results) -> str:
    heights = {
        plots.draw_status: 0.35,
        **({plots.draw_errors: 1.6} if results.errors else {}),
        **({plots.draw_height: 1.2} if results.spatial else {}),
        plots.draw_spread: 1.0,
        plots.draw_particles: 1.2,
        plots.draw_observations: 1.0,
        plots.draw_timing: 1.0,
    }
    figure = Figure((_WIDTH, 1.2 + 1.2 * sum(heights.values())), layout="constrained")
    grid = figure.add_gridspec(len(heights), height_ratios=list(heights.values()))
    for draw, axes in zip(heights, np.ravel(np.array(grid.subplots(sharex=True))), strict=True):
        draw(axes, results)
        axes.margins(x=0)
    figure.axes[-1].set_xlabel("time since the start [s]")
    figure.align_ylabels()
    return _image(figure, "Status, uncertainty, effective sample size and timing over time")


def _image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI, metadata={"Software": None})
    data = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{data}">'


def _section(heading: str, note: str, content: str) -> str:
    return f"<section><h2>{heading}</h2><p>{note}</p>{content}</section>"


def _table(rows: Sequence[Iterable[object]], style: str = "") -> str:
    def line(cells: Iterable[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f'<table class="{style}">{line(rows[0], "th")}{body}</table>'
