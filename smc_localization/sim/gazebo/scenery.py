"""A scene's obstacles and landmarks in a world file of Gazebo.

After a change of scene: python -m smc_localization.sim.gazebo.scenery worlds
"""

import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from smc_localization.sim.gazebo.worlds import WORLDS
from smc_localization.sim.world import World

_WALL = 0.2  # metres thick, outwards from the side that the map shows
# The height and colour of a box, by its brightness to a lidar.
_LOOKS = {55.0: (1.2, "0.7 0.5 0.3 1"), 80.0: (2.5, "0.9 0.9 0.9 1"), 90.0: (2.5, "1 0.4 0 1")}
_LANDMARK = "0.1 0.7 0.3 1"


def with_scenery(sdf: str, world: World) -> str:
    """Return an SDF whose link `scenery` has a world's boxes, and its objects as no obstacles."""
    parts = []
    for k, (x, y, yaw, width, depth, brightness) in enumerate(_boxes(world)):
        height, colour = _LOOKS[brightness]
        shape = _box((x, y, height / 2, 0, 0, yaw), (width, depth, height))
        parts += [
            f'<collision name="box{k}">{shape}</collision>',
            _visual(f"box{k}", shape, colour),
        ]
    things = zip(*world.objects[:3], strict=True)
    for k, (position, (width, height), label) in enumerate(things):
        shape = _box((*position, 0, 0, 0), (width, width, height))
        parts.append(_visual(f"{label}{k}", shape, _LANDMARK))
    head, start, rest = sdf.partition('<link name="scenery">')
    return "\n        ".join([head + start, *parts]) + rest[rest.index("\n      </link>") :]


def _boxes(world: World) -> Iterator[tuple[float, ...]]:
    """Yield each one's middle, yaw, width, depth and brightness. The hall becomes four walls."""
    for sides in world.segments.reshape(-1, 4, 5):
        corners, brightness = sides[:, 0] + 1j * sides[:, 1], sides[0, 4]
        spans = sides[:, 2] + 1j * sides[:, 3] - corners
        solids = [(corners.mean(), spans[0], abs(spans[1]))]
        if ((-corners / spans).imag > 0).all():  # the origin is inside
            middles = corners + spans * (0.5 - 0.5j * _WALL / abs(spans))
            solids = [(middle, span, _WALL) for middle, span in zip(middles, spans, strict=True)]
        for middle, span, depth in solids:
            yaw = math.atan2(span.imag, span.real)
            yield middle.real, middle.imag, yaw, abs(span), depth, brightness


def _box(pose: Sequence[float], size: Sequence[float]) -> str:
    place, lengths = (" ".join(f"{round(n, 4) + 0.0:g}" for n in each) for each in (pose, size))
    return f"<pose>{place}</pose><geometry><box><size>{lengths}</size></box></geometry>"


def _visual(name: str, shape: str, colour: str) -> str:
    return f'<visual name="{name}">{shape}<material><diffuse>{colour}</diffuse></material></visual>'


if __name__ == "__main__":
    for name, scene in WORLDS.items():
        file = Path(sys.argv[1], f"{name}.sdf")
        file.write_text(with_scenery(file.read_text(), scene().world))
