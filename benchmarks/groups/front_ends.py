"""Each front end's time from a message to its observations, beside rosbags decoding the message."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from types import SimpleNamespace as Fields
from typing import Any

import numpy as np

from benchmarks.figure import Cost, Figure, Row, Target
from benchmarks.harness import quickest, settings
from smc_localization.geometry.transform import Transform
from smc_localization.models.lidar_hits import CloudHits, HitParameters, ScanHits
from smc_localization.models.moment import Moment
from smc_localization.offline.message_types import message_types
from smc_localization.pipeline import kinds
from smc_localization.pipeline.detections import camera_of
from smc_localization.pipeline.sensors import TAGS
from smc_localization.sim import messages, rigs
from smc_localization.sim.scene import Scene
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_FRAMES, _CLOUDS, _POINTS, _COLUMNS = 50, 3, 130_000, 2560
_PLACES = {"trail": "among trees", "hall": "in a hall"}
_LISTS = {
    "radar": (kinds.RADARS, "returns", "town"),
    "camera": (kinds.DETECTIONS, "detections", "town"),
    "boxes": (kinds.BOXES, "detections", "town"),
    "tags": (TAGS, "transforms", "drone_tags"),
}


def measure(seeds: int | None) -> Iterator[Row]:
    """Take scans and clouds from lidars of two sizes, and join ten frames of the other sensors."""
    hall = scene_named("hall")
    scenes = [
        hall.with_changed("lidar", beams=n, angle_increment=2 * np.pi / n) for n in (360, 3600)
    ]
    scans = [_bodies(scene, messages.SCAN, _FRAMES) for scene in scenes]
    for what, new in ("landmarks", None), ("end points", ScanHits):
        yield _cost(f"scan to {what}, 360 beams", hall, kinds.SCANS, scans, new)
    for scene in _PLACES:
        for cost in cloud_costs(scene):
            yield cost
            name = cost.name.replace(f"{_POINTS // 10:,}", f"{_POINTS:,}")
            yield Figure(name, 1e3 * cost.seconds[1], "ms", Target(most=5), Target(most=2))
    for sensor, (kind, field, name) in _LISTS.items():
        scene = scene_named(name).with_sensors(sensor)
        bodies = _bodies(scene, (*kind.types, messages.TRANSFORMS)[0], _FRAMES + 9)
        joined = [_joined(bodies[k : k + 10], field) for k in range(_FRAMES)]
        count = np.mean([len(getattr(body, field)) for body in bodies])
        yield _cost(f"{sensor}, {count:.0f} a frame", scene, kind, [bodies[:_FRAMES], joined])


def cloud_costs(name: str) -> Iterator[Cost]:
    """Yield the rows of both front ends for a scene's clouds."""
    scene, clouds = _clouds(scene_named(name))
    for what, new in ("poles", None), ("end points", CloudHits):
        title = f"cloud {_PLACES[name]} to {what}, {_POINTS // 10:,} points"
        yield _cost(title, scene, kinds.CLOUDS, clouds, new)


def _bodies(scene: Scene, kind: str, count: int) -> list[Fields]:
    """Return a sensor's messages from when the vehicle is under way."""
    simulation, frame = Simulation(scene), scene.sensors[0].frame
    own = (m.body for m in simulation.messages() if m.type == kind)
    if kind == messages.TRANSFORMS:
        own = (b for b in own if b.transforms and b.transforms[0].header.frame_id == frame)
    return list(islice(own, count, 2 * count))


def _clouds(scene: Scene) -> tuple[Scene, list[list[Fields]]]:
    """Return clouds of a 128-ring lidar, thinned evenly to the two sizes."""
    lidar = replace(rigs.ROOF_LIDAR, rings=128, columns=_COLUMNS)
    scene = replace(scene, sensors=(lidar,))
    bodies = _bodies(scene, messages.CLOUD, _CLOUDS)
    return scene, [[_thinned(body, size) for body in bodies] for size in (_POINTS // 10, _POINTS)]


def _thinned(cloud: Fields, size: int) -> Fields:
    assert cloud.width >= size
    kept = np.linspace(0, cloud.width - 1, size).astype(int)
    data = cloud.data.reshape(cloud.width, -1)[kept].ravel()
    return Fields(**vars(cloud) | {"width": size, "row_step": len(data), "data": data})


def _joined(bodies: list[Fields], field: str) -> Fields:
    items = [item for body in bodies for item in getattr(body, field)]
    return Fields(**vars(bodies[0]) | {field: items})


def _cost(
    name: str, scene: Scene, kind: kinds.Kind, sizes: list[list[Fields]], new: Any = None
) -> Cost:
    sensor, types = scene.sensors[0], message_types()
    moment = Moment(sensor.mount, step=Transform.planar(0.1 * scene.route.speed, 0, 0), seconds=0.1)
    lens = _bodies(scene, messages.CAMERA_INFO, 1)[0] if kind is kinds.BOXES else None
    camera, message_type = lens and camera_of(lens), (*kind.types, messages.TRANSFORMS)[0]

    def ours(front_end: Any, bodies: list[Fields]) -> None:
        for body in bodies:
            data = _tags(body) if kind is TAGS else kind.read(body)[0]
            front_end.sighting((data, camera) if camera else data, moment)

    def floor(wire: list[bytes]) -> None:
        for data in wire:
            types.deserialize_cdr(data, message_type)

    new = partial(new, HitParameters()) if new else partial(kind.front_end, settings(), 2)
    wires = [[bytes(types.serialize_cdr(b, message_type)) for b in bodies] for bodies in sizes]
    jobs = [partial(ours, new(), bodies) for bodies in sizes] + [partial(floor, w) for w in wires]
    times = np.divide(quickest(*jobs), len(sizes[0])).tolist()
    return Cost(name, times[:2], "rosbags decoding it", times[2:])


def _tags(body: Fields) -> list[tuple[str, Transform]]:
    poses = (
        (t.child_frame_id, t.transform.translation, t.transform.rotation) for t in body.transforms
    )
    return [(name, Transform(p.x, p.y, p.z, q.x, q.y, q.z, q.w)) for name, p, q in poses]
