"""The kinds of sensor: for each, its message types, how they are read, and its front end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from smc_localization.models import lidar
from smc_localization.models.moment import FrontEnd
from smc_localization.pipeline.messages import MOST_BEAMS, Message, scan_of


@dataclass(frozen=True)
class SensorParameters(lidar.LidarParameters):
    """The parameters of every front end."""


class Kind(NamedTuple):
    """One kind of sensor."""

    noun: str  # for one message
    topics: str  # the parameter that names its topics
    types: tuple[str, ...]
    # Gives the front end's data and the nanoseconds that a sweep lasts from the stamp on, or what
    # is wrong, in words that follow "the messages on TOPIC".
    read: Callable[[Message], tuple[Any, int] | str]
    front_end: Callable[[SensorParameters, int], FrontEnd]  # takes the dimension too
    lookback: int = 0  # if not 0, Moment.step covers these nanoseconds before the stamp


def _read_scan(message: Message) -> tuple[lidar.Scan, int] | str:
    return scan_of(message) or f"have unusable angles or over {MOST_BEAMS:,} beams"


SCANS = Kind("scan", "scan_topics", ("sensor_msgs/msg/LaserScan",), _read_scan, lidar.LidarFrontEnd)
KINDS = (SCANS,)


def warm_up() -> None:
    """Load or compile the kernels of every front end."""
    lidar.warm_up()
