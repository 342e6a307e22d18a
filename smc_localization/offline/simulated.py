"""A simulated drive in the place of a recording."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid_file import write_grid
from smc_localization.maps.survey_file import write_survey
from smc_localization.offline import out_folder
from smc_localization.offline.topics import Topics, topics_of
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import write_tum
from smc_localization.sim.messages import TRUTH_TOPIC, Message
from smc_localization.sim.simulation import Simulation

_REHEARSAL = 1.0  # seconds in which every sensor of a scene speaks


class SimulatedDrive:
    """A simulation's whole route, which notes the true poses as they go by."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._stamps: list[int] = []
        self._poses: list[Transform] = []
        scene, span = simulation.scene, simulation.steps * simulation.period_ns
        frames = sum(len(sensor.types) * span // sensor.period_ns for sensor in scene.sensors)
        # For progress bars: some frames are lost. Odometry is a topic, and mostly in TF too.
        self.measurement_count = (1 if scene.vehicle.mavros else 2) * simulation.steps + frames
        self.message_count = self.measurement_count + simulation.steps

    def topics(self) -> Topics:
        """Return the topics that a replay of its bag would use."""
        return topics_of(Simulation(self._simulation.scene).messages(_REHEARSAL))

    def messages(self, seconds: float = math.inf) -> Iterator[Message]:
        """Yield every message, or those of the next seconds."""
        for message in self._simulation.messages(seconds):
            if message.topic == TRUTH_TOPIC:
                place, turn = message.body.pose.position, message.body.pose.orientation
                self._stamps.append(message.stamp)
                self._poses.append(
                    Transform(place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w)
                )
            yield message

    def measurements(self, seconds: float = math.inf) -> Iterator[tuple[str, Any]]:
        """Yield the topic and body of all but the truth."""
        return ((m.topic, m.body) for m in self.messages(seconds) if m.topic != TRUTH_TOPIC)

    def truth(self) -> Trajectory:
        """Return the true poses so far."""
        return Trajectory.of(self._stamps, self._poses)

    def saved_truth(self, folder: Path, warn: Callable[[str], None]) -> Trajectory:
        """Write them into a folder, and return them."""
        with out_folder.writing(folder, [out_folder.TRUTH], warn):
            write_tum(folder / out_folder.TRUTH, truth := self.truth())
        return truth

    def saved_map(
        self, folder: Path, inputs: Mapping[Path, str], warn: Callable[[str], None]
    ) -> Path | None:
        """Write the scene's survey or occupancy map, if it has one, and return the file."""
        scene = self._simulation.scene
        write: Callable[[Path], None]
        if scene.grid:
            names = [out_folder.GRID, out_folder.GRID_IMAGE]
            write = partial(write_grid, grid=scene.grid)
        elif scene.survey is not None:
            names, write = [out_folder.SURVEY], partial(write_survey, landmarks=scene.survey)
        else:
            return None
        out_folder.claim(folder, names, inputs)
        out_folder.spare_other_maps(folder, names)
        with out_folder.writing(folder, names, warn):
            write(folder / names[0])
        return folder / names[0]
