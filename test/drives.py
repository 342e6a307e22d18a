"""Short simulated drives, and ways to spoil them, for the tests of recordings and commands."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from rosbags.convert import convert
from rosbags.typesys import Stores, get_typestore

from smc_localization.offline.bag_writer import write_bag
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

SMC = [sys.executable, "-m", "smc_localization"]
ROOT = Path(__file__).parents[1]


@cache
def drive(seconds, scene="hall"):
    """The first messages of a scene's route."""
    simulation = Simulation(scene_named(scene))
    steps = round(seconds * 1e9 / simulation.period_ns) + 1
    return tuple(message for _ in range(steps) for message in simulation.step())


def without(messages, *topics):
    return [message for message in messages if message.topic not in topics]


def on_topics(messages, **names):
    """Put each topic's messages on the topics given for it, which spaces separate."""
    return [
        message._replace(topic=name)
        for message in messages
        for name in names.get(message.topic.lstrip("/"), message.topic).split()
    ]


def bag_of(folder, messages, **options):
    write_bag(folder / "bag", messages, **options)
    return folder / "bag"


def ros1_copy(bag, compression=None):
    """Convert a bag with rosbags' own converter."""
    return converted(bag, "ros1.bag", compression=compression)


def converted(bag, name, storage="sqlite3", compression=None, mode="file"):
    copy = bag.with_name(name)
    convert(
        srcs=[bag],
        dst=copy,
        dst_storage=storage,
        dst_version=8,
        compress=compression,
        compress_mode=mode,
        default_typestore=None,
        typestore=get_typestore(Stores.ROS1_NOETIC) if name.endswith(".bag") else None,
        exclude_topics=(),
        include_topics=(),
        exclude_msgtypes=(),
        include_msgtypes=(),
    )
    return copy


def damage(bag, share):
    """Overwrite a stretch of an MCAP bag that spans several messages."""
    (file,) = bag.glob("*.mcap")
    with file.open("r+b") as data:
        data.seek(int(share * file.stat().st_size))
        data.write(b"\xff" * 40_000)


def smc_process(*arguments, **options):
    """Run the command as its own process."""
    command = [*SMC, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False, **options)
