"""Recorded or simulated messages, through the pipeline that the live node uses."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.damage import DamageError
from smc_localization.offline.journal import Journal
from smc_localization.offline.recording import Recording
from smc_localization.offline.topics import Topics
from smc_localization.pipeline.interruption import Interruption
from smc_localization.pipeline.kinds import CLOUDS
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.trail import Output

# Messages that are read at a time, and rows that are let pile up. Each stage runs much faster in a
# loop of its own, and the filter drives everything else out of the processor's caches.
_BATCH = 1024
_FIRST_RUN = 16  # messages; runs double, since the first ones cannot be cruised through
_LONGEST_BATCH = 0.5  # seconds, or the progress bar would run ahead of a slow filter

_Taker = Callable[[Any], object]
_Inlet = tuple[_Taker | None, _Taker]  # what reads a topic's messages ahead, and what adds them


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
    return chain(reversed(static), recording.messages(topics.names()))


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
    inlets: dict[str, _Inlet] = {
        **dict.fromkeys(topics.odometry, (None, pipeline.odometry.add_message)),
        **dict.fromkeys(topics.transforms, (pipeline.odometry.read_links, pipeline.add_links)),
        **dict.fromkeys(
            topics.static_transforms, (None, partial(pipeline.add_transforms, static=True))
        ),
        **dict.fromkeys(topics.initial_poses, (None, pipeline.add_initial_pose)),
    }
    for topic in topics.sensor_names():
        inlets[topic] = partial(pipeline.read_message, topic), pipeline.add_arrival
        pipeline.expect(topic)
    batch = 1 if topics.sensors.get(CLOUDS.topics) else _BATCH  # clouds are too large for that
    try:
        _feed(messages, topics, inlets, batch, pipeline, journal, interruption)
    except DamageError:
        _finish(pipeline, journal, interruption)
        raise
    _finish(pipeline, journal, interruption)


def _feed(
    messages: Iterable[tuple[str, Any]],
    topics: Topics,
    inlets: Mapping[str, _Inlet],
    most: int,
    pipeline: Pipeline[Any],
    journal: Journal,
    interruption: Interruption,
) -> None:
    """Run the updates in batches that grow, and note once a second why sensors are not in use."""
    odometry, source, batch, count = pipeline.odometry, iter(messages), 1, _FIRST_RUN
    earlier, later = -SECOND, SECOND  # a second from the last note, both ways
    lasting: tuple[int, list[str]] | None = None  # the newest stamp with faults, and those
    while not interruption.signal:
        (run, damage), taken = _read(source, count := min(2 * count, most)), 0
        if most > 1:
            with suppress(DamageError):  # in odometry that is decoded late; it will come again
                taken = pipeline.cruise.take(run, topics.transforms, topics.odometry)
        for add, content in _converted(run[taken:], inlets):
            add(content)
            pipeline.schedule()
            if lasting and odometry.source:  # followed closely, to tell when it ended
                (then, before), faults = lasting, pipeline.faults()
                if len(faults) < len(before):
                    journal.note_faults(then, before)
                lasting = (odometry.newest, faults) if faults else None
            if not earlier < odometry.stream.newest < later and odometry.source:
                earlier, later = odometry.newest - SECOND, odometry.newest + SECOND
                if faults := pipeline.faults():
                    _update(pipeline, journal, interruption)
                    journal.note_faults(*(lasting := (odometry.newest, faults)))
        if damage:
            raise damage
        if not run:
            return
        if len(pipeline.due) >= batch:
            started = time.monotonic()
            _update(pipeline, journal, interruption)
            is_quick = time.monotonic() - started < _LONGEST_BATCH
            batch = min(2 * batch, most) if is_quick else max(batch // 2, 1)


def _read(source: Iterator[Any], count: int) -> tuple[list[Any], DamageError | None]:
    """Return the next messages, and any damage that has ended them."""
    run: list[Any] = []
    try:
        run += islice(source, count)
    except DamageError as error:
        return run, error
    return run, None


def _converted(run: list[Any], inlets: Mapping[str, _Inlet]) -> list[tuple[_Taker, Any]]:
    """Return each message's content, beside what adds it to the pipeline."""
    converted = []
    for topic, body in run:
        read, add = inlets[topic]
        converted.append((add, read(body) if read else body))
    return converted


def _update(pipeline: Pipeline[Any], journal: Journal, interruption: Interruption) -> None:
    rows: list[Output] = []
    try:
        pipeline.run(rows, interruption)
    finally:
        journal.extend(rows)


def _finish(pipeline: Pipeline[Any], journal: Journal, interruption: Interruption) -> None:
    _update(pipeline, journal, interruption)
    if interruption.signal:
        return
    # Asked first: that the very last scan has no odometry after it is no fault.
    # Nor is it one that a sensor was switched off a little before the recorder.
    journal.faults = pipeline.faults(grace=journal.duration() // 50)
    journal.extend(pipeline.finish())
