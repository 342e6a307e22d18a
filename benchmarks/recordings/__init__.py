"""The public recordings as messages and bags, and how a run on them is scored.

`load(name)` returns a `Case`: messages, truth, preset and score. `CASES` has the names. Victoria
Park, whose truth is GPS at the laser, has functions of its own.
"""

from collections.abc import Callable
from functools import partial

from benchmarks.recordings.case import Case, recordings_folder
from benchmarks.recordings.euroc import FLIGHTS, euroc
from benchmarks.recordings.mrclam import ROBOTS, mrclam
from benchmarks.recordings.nuscenes import SCENES, nuscenes
from benchmarks.recordings.starry_night import starry_night
from benchmarks.recordings.victoria_park import (
    victoria_park_bag,
    victoria_park_distances,
    victoria_park_error,
    victoria_park_messages,
)

__all__ = [
    "CASES",
    "Case",
    "load",
    "recordings_folder",
    "victoria_park_bag",
    "victoria_park_distances",
    "victoria_park_error",
    "victoria_park_messages",
]

CASES: dict[str, Callable[..., Case]] = {
    **{f"mrclam_{n}": partial(mrclam, robot=n, movers=False) for n in ROBOTS},
    **{f"mrclam_{n}_movers": partial(mrclam, robot=n, movers=True) for n in ROBOTS},
    "starry_night": starry_night,
    **{f"euroc_{name}": partial(euroc, flight=name, ids=True) for name in FLIGHTS},
    **{f"euroc_{name}_no_ids": partial(euroc, flight=name, ids=False) for name in FLIGHTS},
    **{f"nuscenes_{name}": partial(nuscenes, scene=name, spoilt=False) for name in SCENES},
    **{f"nuscenes_{name}_spoilt": partial(nuscenes, scene=name, spoilt=True) for name in SCENES},
}


def load(name: str, seed: int = 0) -> Case:
    """Return a recording from the folder that SMC_DATA names. The seed draws EuRoC's tags."""
    drawn = {"layout": seed} if name.startswith("euroc") else {}
    return CASES[name](recordings_folder(), **drawn)
