"""The options that choose a simulated drive, for `smc demo` and `smc simulate`."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from smc_localization.cli import options

if TYPE_CHECKING:
    from smc_localization.offline.simulated import SimulatedDrive
    from smc_localization.sim.scene import Scene

_LARGEST = 1e6


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "scene",
        nargs="?",
        default="town",
        metavar="SCENE",
        help="town (default: lidar, radar and cameras), drone, drone_tags, ring_road (radar), "
        "trail (3-D lidar), park, car_park and hall (lidar), warehouse (lidar, with a map), "
        "or offices (lidar, to make a map of)",
    )
    add = parser.add_argument
    add("--layout", type=options.seed, default=0, metavar="N", help="seed of where things stand")
    add("--sensors", metavar="A,B", help="only these: lidar, radar, camera, boxes, tags")
    add(
        "--silence",
        type=_silence,
        action="append",
        default=[],
        metavar="NAME:FROM:TO",
        help="a sensor sends nothing between these seconds; may be repeated",
    )
    add("--start", type=_number, default=0.0, metavar="M", help="set off this far along the route")
    add(
        "--kidnap",
        type=_kidnap,
        action="append",
        default=[],
        metavar="AT:M",
        help="at this second, carry the vehicle M metres along the route; may be repeated",
    )
    add("--mavros", action="store_true", help="odometry in a frame called map, and not in TF")


def scene(arguments: Namespace) -> "Scene":
    """Return the scene that the arguments choose."""
    from smc_localization.sim.scenes import scene_named

    return scene_named(arguments.scene, arguments.layout, arguments.sensors, arguments.mavros)


def simulated(arguments: Namespace, chosen: "Scene", seed: int) -> "SimulatedDrive":
    """Return the drive through it."""
    from smc_localization.offline.simulated import SimulatedDrive
    from smc_localization.sim.simulation import Simulation

    drive = Simulation(chosen, seed, start=arguments.start)
    for name, begin, end in arguments.silence:
        drive.silence(name, begin, end - begin)
    for seconds, distance in arguments.kidnap:
        drive.kidnap(distance, after=seconds)
    return SimulatedDrive(drive)


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not abs(number) <= _LARGEST:
        raise ArgumentTypeError(f"{text!r} is not a number of at most {_LARGEST:,.0f}")
    return number


def _silence(text: str) -> tuple[str, float, float]:
    name, *times = text.split(":")
    if len(times) != 2 or _number(times[0]) >= _number(times[1]):
        raise ArgumentTypeError(f"give a sensor and two rising times, as radar:10:30, not {text}")
    return name, _number(times[0]), _number(times[1])


def _kidnap(text: str) -> tuple[float, float]:
    if text.count(":") != 1:
        raise ArgumentTypeError(f"give seconds and metres, as 30:100, not {text}")
    seconds, distance = map(_number, text.split(":"))
    return seconds, distance
