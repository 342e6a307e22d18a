"""What a filter learns of each sensor, and the text behind the labels that they report."""

from collections.abc import Mapping

import numpy as np

from smc_localization.base.arrays import Ints, Record, Records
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
        self._holds_turn = self._holds_scale = True
        self._sensors: dict[str, Records] = {}
        self._texts: dict[int, str] = {}
        self._most_texts = _FEWEST_PRUNED

    def of(self, sighting: Sighting) -> Records:
        """Return the record of a sighting's sensor, as an array of one."""
        if sighting.sensor not in self._sensors:
            is_alone = self.has_only_radars or not self._sensors
            self.has_only_radars = is_alone and sighting.warp == RADAR_WARP
            self._sensors[sighting.sensor] = self._new(sighting.warp)
            self._free()
        sensor = self._sensors[sighting.sensor]
        gives_scale = not self.measures_scale and sensor["warp_kind"][0] != CAMERA_WARP
        if gives_scale and not sighting.observations["bearing_only"].all():
            self.measures_scale = True
            self.trust_the_scale()
        return sensor

    def trust_the_scale(self) -> None:
        """Let every camera's range scale be learnt, now that something else measures distance."""
        self._holds_scale = False
        self._free()

    def _new(self, warp_kind: int) -> Records:
        sensor = np.zeros(1, sensor_type(self._dimension))
        sensor["bit"], sensor["reach"] = 1 << len(self._sensors) % 63, LEAST_REACH
        sensor["scale"] = np.eye(self._dimension)
        sensor["warp"], sensor["warp_kind"] = NONE, warp_kind
        first = max(self._warped, bool(self._sensors))
        is_rough = any(each["warp"][0] == 0 for each in self._sensors.values())
        if warp_kind == MOUNT_WARP and self._holds_turn and is_rough:
            # A lidar's turn is held instead of a camera's or a radar's. If it were the one to
            # turn, a false match between the two sensors would turn the whole map.
            self._holds_turn = False
        elif (self._sensors or warp_kind > MOUNT_WARP) and first + warp_kind <= WARPS:
            sensor["warp"], self._warped = first, first + warp_kind
        return sensor

    def _free(self) -> None:
        """Learn all but the first sensor's turn, number 0, and the first camera's range scale.

        The others are measured against those, and with nothing held the whole map would drift.
        """
        held = [0] if self._holds_turn else []
        if self._holds_scale:
            warps = [s["warp"][0] for s in self._sensors.values() if s["warp_kind"] == CAMERA_WARP]
            held += [warp + RANGE_SCALE_INDEX for warp in warps[:1] if warp != NONE]
        self.free_warps += sorted(set(range(self._warped)) - {*held, *self.free_warps})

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
        return {
            name: _describe_noise(sensor)
            for name, (sensor,) in self._sensors.items()
            if sensor["lessons"]
        }


def _describe_noise(sensor: Record) -> str:
    scales = dict(zip(("range", "azimuth", "elevation"), sensor["scale"].diagonal(), strict=False))
    if not sensor["ranges"]:
        del scales["range"]
    return describe_scales(scales)
