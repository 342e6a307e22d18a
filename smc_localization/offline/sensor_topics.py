"""Which topics of a recording are sensors, and of what kind."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from smc_localization.offline import message_types as types
from smc_localization.offline.namespaces import ending_in, nearest, one
from smc_localization.pipeline.clouds import is_radar
from smc_localization.pipeline.kinds import BOXES, CLOUDS, KINDS, RADARS, SCANS
from smc_localization.pipeline.messages import bare
from smc_localization.pipeline.parameters import CAMERA_INFO, InputParameters, PipelineParameters

# The message types that each parameter's topics may have.
TYPES = {kind.topics: kind.types for kind in KINDS} | {CAMERA_INFO: (types.CAMERA_INFO,)}
_RADAR_NAME = re.compile("radar|mmwave", re.IGNORECASE)
_DEPTH_CAMERA = re.compile("depth|optical|rgb", re.IGNORECASE)
_RANGERS = {SCANS.topics: "lidar", CLOUDS.topics: "lidar", RADARS.topics: "radar"}


class SensorSorter:
    """Sorts topics by their types and first messages, and notes why it leaves one out."""

    def __init__(self, kinds: Mapping[str, str], first: Mapping[str, Any]) -> None:
        self.unused: dict[str, str] = {}
        self._kinds, self._first = kinds, first

    def parameter(self, topic: str) -> str:
        """Return the parameter in which a sensor's topic belongs."""
        if self._kinds[topic] == types.CLOUD:
            radar = is_radar(self._first[topic]) or _RADAR_NAME.search(topic)
            return RADARS.topics if radar else CLOUDS.topics
        return next(name for name, kinds in TYPES.items() if self._kinds[topic] in kinds)

    def readable(self, topics: list[str], settings: InputParameters, named: list[str]) -> list[str]:
        """Return the topics that an estimator reads; those that are off by default, if need be."""
        defaults = {name: getattr(type(settings), name) for name in settings.topic_parameters()}
        if RADARS.topics not in defaults:
            radars = [topic for topic in topics if self.parameter(topic) == RADARS.topics]
            self.unused |= dict.fromkeys(radars, "it is a radar's")
        topics = [topic for topic in topics if self.parameter(topic) in defaults]
        usual = [topic for topic in topics if defaults[self.parameter(topic)]]
        if not usual and not named:
            return topics
        for topic in (topic for topic in topics if topic not in usual):
            self.unused[topic] = f"there is another sensor, and {self.parameter(topic)} is empty"
        return usual

    def on_board(self, topics: list[str], fixed_frames: Collection[str]) -> list[str]:
        """Return the topics but for maps, other programs' results and depth cameras."""
        for topic in topics:
            frame = self._frame(topic)
            if frame.rpartition("/")[2] in fixed_frames:
                self.unused[topic] = f"it is in the fixed frame {frame}, not in a sensor's"
            elif self.parameter(topic) == CLOUDS.topics:
                fields = " ".join(field.name for field in self._first[topic].fields)
                if _DEPTH_CAMERA.search(f"{topic} {frame} {fields}"):
                    self.unused[topic] = "it looks like a depth camera's, not a lidar's"
        return [topic for topic in topics if topic not in self.unused]

    def originals(self, topics: list[str], named: Collection[str]) -> list[str]:
        """Return a topic for each lidar and radar: a filtered copy is no new evidence."""
        devices = defaultdict(list)
        for topic in [*named, *topics]:
            if device := _RANGERS.get(self.parameter(topic)):
                devices[device, self._frame(topic)].append(topic)
        for (device, frame), copies in devices.items():
            plain = [topic for topic in copies if self._kinds[topic] != types.CLOUD] or copies
            name = self.parameter(plain[0])
            usual = ending_in(plain, getattr(PipelineParameters, name))
            kept = [topic for topic in copies if topic in named]
            kept = kept or one(usual or plain, f"the {device} in frame {frame}", name)
            for topic in (topic for topic in copies if topic not in kept):
                self.unused[topic] = f"it is from the same {device} as {kept[0]}"
        return [topic for topic in topics if topic not in self.unused]

    def calibrations(self, sensors: Mapping[str, list[str]], choices: list[str]) -> list[str]:
        """Return the CameraInfo topic of each topic of boxes."""
        found = []
        for boxes in sensors[BOXES.topics]:
            own = [topic for topic in choices if self._frame(topic) == self._frame(boxes)]
            found += nearest(own or choices, [boxes])[:1]
        return list(dict.fromkeys(found))

    def _frame(self, topic: str) -> str:
        return bare(self._first[topic].header.frame_id)
