"""What is printed after a replay."""

from pathlib import Path

from smc_localization.cli.console import print_table
from smc_localization.offline import out_folder
from smc_localization.offline.results import Results
from smc_localization.offline.verdict import judge
from smc_localization.offline.wording import event_rows, sensor_rows

_MOST_SPELLS = 3


def summarise(results: Results, out: Path, has_report: bool) -> None:
    """Print the sensors, the errors and the verdict."""
    print(
        f"Replayed {results.seconds:,.0f} s and {results.distance:,.0f} m in "
        f"{results.wall_seconds:.1f} s. {results.finding()}"
    )
    for subject, text in sensor_rows(results.sensors):
        print(f"  {subject}: {text}" if subject else f"    {text}")
    for name, count, meaning in event_rows(results.counters):
        print(f"  {meaning}: {count} ({name})")
    if results.errors:
        print()
        print_table(results.error_table())
        print()
    verdict = judge(results)
    print(f"{verdict.heading}{':' if verdict.spells or verdict.remarks else '.'}")
    for remark in verdict.remarks[:_MOST_SPELLS]:
        print(f"  {remark}")
    for first, last, what in verdict.spells[:_MOST_SPELLS]:
        start, end = results.times[[first, last]]
        print(f"  {start:,.1f} to {end:,.1f} s, {what}")
    if more := len(verdict.spells[_MOST_SPELLS:]) + verdict.unlisted:
        print(f"  and {more:,} more")
    print(f"Files:  {out}")
    if has_report:
        print(f"Report: {out / out_folder.REPORT}")
