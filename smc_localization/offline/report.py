"""A replay on one self-contained page."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from smc_localization.maps.walls import REACH
from smc_localization.offline import plots
from smc_localization.offline.evaluation import Statistics
from smc_localization.offline.map_plot import map_figure, place_of
from smc_localization.offline.results import ODOMETRY, ONLINE, Results
from smc_localization.offline.timeline_plot import timeline_figure
from smc_localization.offline.verdict import Verdict, judge
from smc_localization.offline.wording import event_rows, sensor_rows

_STYLE = """
body { margin: 0; background: #f2f4f7; color: #1f2933; font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1000px; margin: auto; padding: 24px 16px 48px; }
h1 { margin: 0 0 12px; font-size: 20px; overflow-wrap: anywhere; }
h2, summary { margin: 0; font-size: 17px; font-weight: 600; }
summary { cursor: pointer; }
section, details, .figures div {
  background: white; border: 1px solid #dfe3e8; border-radius: 8px; padding: 14px 18px; }
section, details { margin-top: 14px; overflow-x: auto; }
p { margin: 2px 0 10px; color: #52606d; }
.verdict { margin: 0 0 14px; border-left: 6px solid var(--grade); overflow-wrap: anywhere; }
.verdict h2 { font-size: 22px; color: var(--grade); }
.verdict p, .verdict ul { margin: 4px 0 0; color: inherit; }
.verdict ul { padding-left: 20px; }
.verdict li::first-letter { text-transform: uppercase; }
.verdict table { width: 100%; }
.verdict th, .verdict td { padding-left: 16px; text-align: left; vertical-align: top; }
.verdict tr > :not(:last-child) { white-space: nowrap; width: 0; }
.verdict td:first-child { color: #b84a00; font-weight: 700; }
.good { --grade: #007a59; } .mixed { --grade: #a66a00; } .bad { --grade: #c0341d; }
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
table tr > :first-child { padding-left: 0; text-align: left; }
@media (max-width: 600px) { .verdict tr > :nth-child(3) { display: none; } }
"""
_TIMELINE = "Status, uncertainty, effective sample size and timing over time"
_PATHS_NOTE = "Online is the pose as it was known at each moment."
_SCANS_NOTE = f"A sample of the scans, each at its pose. On a wall means within {REACH:g} m of one."


def report_page(results: Results) -> str:
    """Return the page. It loads nothing and runs nothing."""
    verdict = judge(results)
    with matplotlib.rc_context(plots.STYLE):  # type: ignore[arg-type]
        path = _image(map_figure(results, verdict.spells), "The paths on the map")
        timeline = _image(timeline_figure(results, verdict.spells), _TIMELINE)
    parts = [
        f"<h1>{escape(results.title)}</h1>",
        _verdict(results, verdict),
        _headline(results),
        _section("Path and map", _SCANS_NOTE if results.overlay else _PATHS_NOTE, path),
        _section("Over time", "A point for every filter update. Trouble is shaded.", timeline),
    ]
    if results.errors:
        note = "Distance from the truth, after each path has been rigidly aligned with it."
        if results.unaligned:
            note += " Not aligned, it shows the error in the map, if the truth is in that frame."
        parts.append(_section("Accuracy", note, _table(results.error_table())))
    note = "How each sensor was used, and what the filter had learnt by the end."
    parts.append(
        _section("Sensors", note, _table([("", ""), *sensor_rows(results.sensors)], "words"))
    )
    if results.counters:
        note = "What the pipeline dropped, mended or applied."
        rows = [
            ("event", "count"),
            *((f"{m} ({n})", c) for n, c, m in event_rows(results.counters)),
        ]
        parts.append(_section("Input", note, _table(rows)))
    parameters = _table([("name", "value"), *sorted(results.parameters.items())])
    parts.append(f"<details><summary>Parameters</summary>{parameters}</details>")
    body = "\n".join(parts)
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(results.title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><main>\n{body}\n</main></body></html>\n"
    )


def _verdict(results: Results, verdict: Verdict) -> str:
    parts = [f"<h2>{verdict.heading}</h2><p>{escape(verdict.summary)}</p>"]
    if verdict.remarks:
        items = (f"<li>{escape(text)}</li>" for text in verdict.remarks)
        parts.append(f"<ul>{''.join(items)}</ul>")
    if verdict.spells:
        rows = [("", "time [s]", "near x, y [m]", "what happened")]
        for number, spell in enumerate(verdict.spells, 1):
            when = "{:.1f} to {:.1f}".format(*results.times[[spell.first, spell.last]])
            where = "{:.1f}, {:.1f}".format(*np.round(place_of(results, spell), 1) + 0.0)
            rows.append((str(number), when, where, spell.what))
        parts.append(_table(rows))
    if verdict.unlisted:
        parts.append(f"<p>Shorter spells that are not listed: {verdict.unlisted:,}.</p>")
    return f'<section class="verdict {verdict.grade}">{"".join(parts)}</section>'


def _headline(results: Results) -> str:
    _, updates = results.journal.updates()
    median, slow = np.percentile(updates["update_ms"], (50, 99))
    speed = results.seconds / results.wall_seconds
    figures = [
        ("Path", f"{results.distance:,.0f} m", f"in {results.seconds:,.0f} s"),
        ("Median update", _milliseconds(median), f"99 % &lt; {_milliseconds(slow)}"),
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


def _milliseconds(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 0}f} ms"


def _image(figure: Figure, description: str) -> str:
    data = base64.b64encode(plots.as_png(figure)).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{data}">'


def _section(heading: str, note: str, content: str) -> str:
    return f"<section><h2>{heading}</h2><p>{note}</p>{content}</section>"


def _table(rows: Sequence[Iterable[object]], style: str = "") -> str:
    def line(cells: Iterable[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f'<table class="{style}">{line(rows[0], "th")}{body}</table>'
