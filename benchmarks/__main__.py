"""Measure the figures of the manual. The exit status is 1 if one misses its requirement.

examples:
  make benchmark
  make benchmark ARGS="victoria_park consistency --seeds 2"
  make benchmark ARGS=wide    # the speed of every feature, as in docs/speed.md
"""

import argparse
import os
import platform
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.figure import markdown, tables
from benchmarks.groups import GROUPS, WIDE
from smc_localization.base.errors import InputError
from smc_localization.base.threads import keep_blas_on_one_thread
from smc_localization.cli.console import print_table, tell


def main(argv: Sequence[str] | None = None) -> int:
    """Run the groups that are asked for, print their tables, and return the exit status."""
    arguments = _parse(argv)
    keep_blas_on_one_thread()  # as the commands do, which some groups run in their own process
    from benchmarks.harness import measured

    figures, failed = [], False
    asked = [name for word in arguments.groups for name in (WIDE if word == "wide" else [word])]
    for name in dict.fromkeys(asked or GROUPS):
        tell(f"Measuring {name}")
        try:
            figures += measured(name, arguments.seeds)
        except InputError as error:  # the other groups' minutes are not wasted
            tell(f"error: {name}: {error}")
            failed = True
    print(_machine())
    for table in tables(figures):
        print()
        if arguments.markdown:
            print(markdown(table))
        else:
            print_table(table)
    return 2 if failed else int(any(figure.missed for figure in figures))


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "groups", nargs="*", metavar="NAME", help=f"only these: wide, {', '.join(GROUPS)}"
    )
    parser.add_argument("--seeds", type=int, metavar="N", help="seeds, in place of a group's own")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    arguments = parser.parse_intermixed_args(argv)
    if unknown := [name for name in arguments.groups if name not in ("wide", *GROUPS)]:
        parser.error(f"there is no group {unknown[0]}; choose from {', '.join(GROUPS)}")
    if arguments.seeds is not None and arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    return arguments


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = model[1] if model else platform.machine()  # ARM kernels give no name
    return f"CPU: {cpu}, {len(os.sched_getaffinity(0))} cores. Python {platform.python_version()}."


if __name__ == "__main__":
    sys.exit(main())
