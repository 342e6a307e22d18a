"""Recorded or simulated messages, through the pipeline that the live node uses."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.damage import DamageError
from smc_localization.offline.interruption import Interruption
from smc_localization.offline.journal import Journal
from smc_localization.offline.recording import Recording
from smc_localization.offline.topics import Topics
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.trail import Output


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
    inlets: dict[str, Callable[[Any], object]] = {
        **{topic: partial(pipeline.add_message, topic) for topic in topics.sensor_names()},
        **dict.fromkeys(topics.odometry, pipeline.add_odometry),
        **dict.fromkeys(topics.transforms, lambda body: pipeline.add_transforms(body, False)),
        **dict.fromkeys(topics.static_transforms, lambda body: pipeline.add_transforms(body, True)),
        **dict.fromkeys(topics.initial_poses, pipeline.add_initial_pose),
    }
    for topic in topics.sensor_names():
        pipeline.expect(topic)
    try:
        _feed(messages, inlets, pipeline, journal, interruption)
    except DamageError:
        _finish(pipeline, journal)
        raise
    if not interruption.signal:
        _finish(pipeline, journal)


def _feed(
    messages: Iterable[tuple[str, Any]],
    inlets: Mapping[str, Callable[[Any], object]],
    pipeline: Pipeline[Any],
    journal: Journal,
    interruption: Interruption,
) -> None:
    """Once in each second of odometry's time, note the rows and why sensors are not in use."""
    odometry, rows, noted_at = pipeline.odometry, list[Output](), 0
    try:
        for topic, body in messages:
            if interruption.signal:
                return
            inlets[topic](body)
            rows += pipeline.release()
            if abs(odometry.stream.newest - noted_at) >= SECOND and odometry.source:
                journal.extend(rows)
                rows, noted_at = [], odometry.newest
                journal.note_faults(noted_at, pipeline.faults())
    finally:
        journal.extend(rows)


def _finish(pipeline: Pipeline[Any], journal: Journal) -> None:
    # Asked first: that the very last scan has no odometry after it is no fault.
    # Nor is it one that a sensor was switched off a little before the recorder.
    journal.faults = pipeline.faults(grace=journal.duration() // 50)
    journal.extend(pipeline.finish())
