"""Recorded or simulated messages, through the pipeline that the live node uses."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

from smc_localization.offline.damage import DamageError
from smc_localization.offline.fault_watch import FaultWatch
from smc_localization.offline.journal import Journal
from smc_localization.offline.recording import Recording
from smc_localization.offline.topics import Topics
from smc_localization.pipeline.interruption import Interruption
from smc_localization.pipeline.kinds import CLOUDS
from smc_localization.pipeline.messages import links_of
from smc_localization.pipeline.pipeline import Pipeline

# Messages that are read at a time. Each stage runs much faster in a loop of its own, and the filter
# drives everything else out of the processor's caches. The first ones cannot be cruised through.
_FIRST_RUN, _LONGEST_RUN = 32, 4096
_MOST_GROWTH = 4
_RUN_SECONDS = 2.0  # at most, or the progress bar would run ahead of a slow filter

_Takers = dict[str, Callable[[Any], object]]  # by topic


def recorded_messages(recording: Recording, topics: Topics) -> Iterator[tuple[str, Any]]:
    """Return the messages as recorded, after a first helping of the static transforms.

    A live node hears those at once, however late the recorder did.
    """
    static, frames = [], set[str]()
    with suppress(DamageError):  # the replay will come to it
        for topic, body in recording.messages(topics.static_transforms):
            # Some robots repeat them many times a second.
            if new := {item.child_frame_id for item in body.transforms} - frames:
                static.append((topic, body))
                frames |= new
    # Reversed, so that a mount that changes starts with its first value.
    return chain(reversed(static), recording.messages(topics.names(), topics.transforms))


def replay(
    messages: Iterable[tuple[str, Any]],
    topics: Topics,
    pipeline: Pipeline[Any],
    journal: Journal,
    interruption: Interruption,
) -> None:
    """Feed topics and bodies to the pipeline until they end or a signal comes.

    However it ends, the journal holds all that has been computed.
    """
    readers: _Takers = dict.fromkeys(topics.transforms, links_of)
    adders: _Takers = {
        **dict.fromkeys(topics.odometry, pipeline.odometry.add_message),
        **dict.fromkeys(topics.transforms, pipeline.add_links),
        **dict.fromkeys(topics.static_transforms, partial(pipeline.add_transforms, static=True)),
        **dict.fromkeys(topics.initial_poses, pipeline.add_initial_pose),
    }
    for topic in topics.sensor_names():
        readers[topic], adders[topic] = partial(pipeline.read_message, topic), pipeline.add_arrival
        pipeline.expect(topic)
    # Read at once, a message's objects are freed while they are still in the caches.
    contents = ((t, readers[t](body) if t in readers else body) for t, body in messages)
    try:
        _feed(contents, topics, adders, pipeline, journal, interruption)
    except DamageError:
        _finish(pipeline, journal, interruption)
        raise
    _finish(pipeline, journal, interruption)


def _feed(
    contents: Iterator[tuple[str, Any]],
    topics: Topics,
    adders: _Takers,
    pipeline: Pipeline[Any],
    journal: Journal,
    interruption: Interruption,
) -> None:
    """Read a run of messages, add them, and run their updates. Runs grow while those are quick."""
    update = partial(pipeline.run, journal, interruption)
    most = 1 if topics.sensors.get(CLOUDS.topics) else _LONGEST_RUN  # clouds are too large
    count, watch = min(_FIRST_RUN, most), FaultWatch(pipeline, journal, update)
    while not interruption.signal:
        (run, damage), taken = _read(contents, count), 0
        if count > 1:
            with suppress(DamageError):  # in odometry that is decoded late; it will come again
                taken = pipeline.cruise.take(run, topics.transforms, topics.odometry)
        if taken:
            watch.look()
        for topic, content in run[taken:]:
            adders[topic](content)
            pipeline.schedule()
            watch.look()
        if damage:
            raise damage
        if not run:
            return
        run.clear()  # before the filter drives it out of the caches
        started = time.monotonic()
        update()
        growth = _RUN_SECONDS / max(time.monotonic() - started, _RUN_SECONDS / _MOST_GROWTH)
        count = min(math.ceil(growth * count), most)


def _read(source: Iterator[Any], count: int) -> tuple[list[Any], DamageError | None]:
    """Return the next messages, and any damage that has ended them."""
    run: list[Any] = []
    try:
        run += islice(source, count)
    except DamageError as error:
        return run, error
    return run, None


def _finish(pipeline: Pipeline[Any], journal: Journal, interruption: Interruption) -> None:
    pipeline.run(journal, interruption)
    if interruption.signal:
        return
    # Asked first: that the very last scan has no odometry after it is no fault.
    # Nor is it one that a sensor was switched off a little before the recorder.
    journal.faults = pipeline.faults(grace=journal.duration() // 50)
    journal.extend(pipeline.finish())
