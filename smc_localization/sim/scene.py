"""A scene, and the ways to vary one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.route import Route
from smc_localization.sim.sensor import Sensor
from smc_localization.sim.vehicle import Vehicle
from smc_localization.sim.world import World

_LAPS = 1.3


@dataclass(frozen=True, eq=False)
class Scene:
    """All that stays the same from one simulated drive to the next."""

    preset: str  # the parameters that suit the vehicle
    world: World
    landmarks: Floats  # true centres: (N, 2), or (N, 3) for a drone
    route: Route
    vehicle: Vehicle
    sensors: tuple[Sensor, ...]
    passers_by: int = 0
    footpath: float = 0.0  # how far beside the route they walk [m]
    traffic: int = 0  # cars
    survey: LandmarkMap | None = None  # its tags, as someone has measured them
    mapped: World | None = None  # the world when its occupancy map was made
    unmapped: bool = False  # it is for making an occupancy map

    @cached_property
    def grid(self) -> OccupancyGrid | None:
        """The occupancy map of a scene that is for localizing in."""
        return floor_plan(self.mapped) if self.mapped else None

    @property
    def duration(self) -> float:
        """The length of a drive [s]: once round the loop, and a good way further."""
        return float(round(_LAPS * self.route.length / self.route.speed))

    def sensor(self, name: str) -> Sensor:
        """Return the sensor of this name."""
        named = {sensor.name: sensor for sensor in self.sensors}
        if name not in named:
            raise InputError(f"this scene has no sensor {name}; it has {', '.join(named)}")
        return named[name]

    def with_sensors(self, *names: str) -> "Scene":
        """Return this scene with only these sensors, given singly or separated by commas.

        Each gives the data that it gave among the others.
        """
        chosen = " ".join(names).replace(",", " ").split()
        if not chosen:
            raise InputError("choose at least one sensor")
        return replace(self, sensors=tuple(map(self.sensor, dict.fromkeys(chosen))))

    def with_changed(self, name: str, /, **changes: Any) -> "Scene":
        """Return this scene with some fields of one sensor changed."""
        old = self.sensor(name)
        sensors = (replace(old, **changes) if each is old else each for each in self.sensors)
        return replace(self, sensors=tuple(sensors))

    def with_mavros(self) -> "Scene":
        """Return this scene with odometry as MAVROS sends it."""
        return replace(self, vehicle=replace(self.vehicle, mavros=True))
