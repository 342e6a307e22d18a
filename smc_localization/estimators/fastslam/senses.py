"""What a filter learns of each sensor, and the text behind the labels that they report."""

from collections.abc import Mapping

import numpy as np

from smc_localization.base.arrays import Ints, Records
from smc_localization.estimators.estimate import describe_scales
from smc_localization.estimators.fastslam.state import WARPS, sensor_type
from smc_localization.maps.landmark_store import NONE
from smc_localization.models.sighting import Sighting
from smc_localization.models.warp import CAMERA_WARP, MOUNT_WARP, RADAR_WARP, RANGE_SCALE_INDEX

LEAST_REACH = 3.0  # metres
_FEWEST_PRUNED = 4096


class Senses:
    """Outlives the trackers, so that a restart forgets nothing about the sensors."""

    def __init__(self, dimension: int) -> None:
        self._dimension, self._warped = dimension, 0
        self.measures_scale = False  # some sensor ranges better than a camera does
        self.free_warps: list[int] = []  # those that are learnt; it only grows
        self.has_only_radars = False
        self._held_scale: list[int] | None = []  # None once something else measures distance
        self._sensors: dict[str, Records] = {}
        self._texts: dict[int, str] = {}
        self._most_texts = _FEWEST_PRUNED

    def of(self, sighting: Sighting) -> Records:
        """Return the record of a sighting's sensor, as an array of one."""
        if sighting.sensor not in self._sensors:
            is_alone = self.has_only_radars or not self._sensors
            self.has_only_radars = is_alone and sighting.warp == RADAR_WARP
            self._sensors[sighting.sensor] = self._new(sighting.warp)
        sensor = self._sensors[sighting.sensor]
        gives_scale = not self.measures_scale and sensor["warp_kind"][0] != CAMERA_WARP
        if gives_scale and not sighting.observations["bearing_only"].all():
            self.measures_scale = True
            self.trust_the_scale()
        return sensor

    def trust_the_scale(self) -> None:
        """Let every camera's range scale be learnt, now that something else measures distance."""
        self.free_warps += self._held_scale or []
        self._held_scale = None

    def _new(self, warp_kind: int) -> Records:
        sensor = np.zeros(1, sensor_type(self._dimension))
        sensor["bit"], sensor["reach"] = 1 << len(self._sensors) % 63, LEAST_REACH
        sensor["scale"] = np.eye(self._dimension)
        sensor["warp"], sensor["warp_kind"] = NONE, warp_kind
        # The first sensor's turn, number 0, and the first camera's range scale are held. The
        # others are measured against them, and with nothing held the whole map would drift.
        first = max(self._warped, bool(self._sensors))
        if warp_kind == MOUNT_WARP and self._holds_a_rough_turn():
            # A lidar takes that role over. If it were the one to turn, a false match between the
            # two sensors would turn the whole map.
            self.free_warps.append(0)
        elif (self._sensors or warp_kind > MOUNT_WARP) and first + warp_kind <= WARPS:
            sensor["warp"], self._warped = first, first + warp_kind
            if warp_kind == CAMERA_WARP and self._held_scale == []:
                self._held_scale = [first + RANGE_SCALE_INDEX]
            held = {0, *(self._held_scale or [])}
            self.free_warps += sorted(set(range(first, self._warped)) - held)
        return sensor

    def _holds_a_rough_turn(self) -> bool:
        """Whether the turn that is held is a camera's or a radar's."""
        return 0 not in self.free_warps and any(s["warp"][0] == 0 for s in self._sensors.values())

    def start_over(self) -> None:
        """Expect a tracker that has not travelled yet."""
        for sensor in self._sensors.values():
            sensor["travel"] = sensor["logged"] = 0.0

    def note_labels(self, labels: Mapping[int, str]) -> bool:
        """Keep the text of some labels, and say whether it is time to `prune`."""
        self._texts.update(labels)
        return len(self._texts) > self._most_texts

    def prune(self, in_use: Ints) -> None:
        """Forget the labels that no landmark has."""
        self._texts = {code: self._texts[code] for code in self._texts.keys() & in_use.tolist()}
        self._most_texts = 2 * len(self._texts) + _FEWEST_PRUNED

    def texts(self, codes: Ints) -> Records:
        """Return the text of each label code."""
        return np.array([self._texts.get(code, "") for code in codes.tolist()], object)

    def learnt_noise(self) -> dict[str, str]:
        """Return, for each sensor without covariances, how its first guess has been scaled."""
        parts = ("range", "azimuth", "elevation")
        return {
            name: describe_scales(dict(zip(parts, sensor["scale"][0].diagonal(), strict=False)))
            for name, sensor in self._sensors.items()
            if sensor["lessons"][0]
        }
