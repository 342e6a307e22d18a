"""What every front end is told, and what it offers."""

from typing import Any, NamedTuple, Protocol

from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.scan import Scan
from smc_localization.models.sighting import Sighting


class Moment(NamedTuple):
    """Where a sensor was, and how it moved, when it took one frame."""

    mount: Transform = IDENTITY  # the sensor in the base, in full 3-D
    odometry: Transform = IDENTITY  # the base in the odom frame at the stamp, in full 3-D
    step: Transform = IDENTITY  # the base's motion by odometry over `seconds`
    # A lidar's sweep from the stamp on, or a short time before a radar's stamp; 0 if unknown.
    seconds: float = 0.0
    sensor: str = ""  # its name, which what it has seen must carry

    @property
    def tilt(self) -> Transform:
        """The base's roll and pitch: its pose in a level frame at the same place."""
        turn = Transform(0.0, 0.0, 0.0, *self.odometry[3:])
        return turn.flattened().inverse() @ turn


class FrontEnd(Protocol):
    """Turns the frames of one sensor into sightings."""

    def sighting(self, data: Any, moment: Moment, /) -> Sighting | Scan:
        """Return what one frame shows: landmarks, or end points for a grid."""

    def notes(self) -> dict[str, str]:
        """Return what has been found out about the sensor, for diagnostics."""
