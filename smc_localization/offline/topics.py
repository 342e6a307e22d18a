"""Which topics of a recording a replay uses."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, Protocol

from smc_localization.base.errors import InputError
from smc_localization.offline.damage import DamageError
from smc_localization.offline.message_types import INITIAL_POSE, ODOMETRY, TRANSFORMS
from smc_localization.offline.namespaces import above, ending_in, nearest, of_other_robots, one
from smc_localization.offline.sensor_topics import TYPES, SensorSorter
from smc_localization.pipeline.messages import bare, stamp_of
from smc_localization.pipeline.parameters import (
    CAMERA_INFO,
    SENSOR_TOPICS,
    InputParameters,
    PipelineParameters,
)
from smc_localization.sim.messages import Message

_DEFAULTS = PipelineParameters()
_TRUTH = re.compile(r"truth|mocap|vicon|optitrack|(^|[/_])(gt|true|p3d)($|[/_])", re.IGNORECASE)
_OUR_ODOMETRY = "corrected_odom"
_SENSOR_TYPES = list(dict.fromkeys(kind for name in SENSOR_TOPICS for kind in TYPES[name]))


class Source(Protocol):
    """What topics are looked for in."""

    @property
    def path(self) -> object:
        """Its name in messages."""

    @property
    def topics(self) -> Mapping[str, str]:
        """The type of each topic."""

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        """Yield the topic and body of each message on these topics."""


class Topics(NamedTuple):
    """Topics by what they carry."""

    sensors: Mapping[str, Sequence[str]]  # by the parameter that names them, CameraInfo included
    odometry: Sequence[str]  # one, or none
    transforms: Sequence[str]
    static_transforms: Sequence[str]
    initial_poses: Sequence[str] = ()
    unused: Mapping[str, str] = {}  # why a topic of a sensor's type is left out

    def sensor_names(self) -> list[str]:
        """Return the topics of all sensors."""
        return [topic for topics in self.sensors.values() for topic in topics]

    def names(self) -> list[str]:
        """Return all that are used."""
        transforms = *self.transforms, *self.static_transforms
        return [*self.sensor_names(), *self.odometry, *transforms, *self.initial_poses]

    def parameters(self, names: Iterable[str] = TYPES) -> dict[str, str]:
        """Return `odom_topic`, and the parameters of these names, as they name the topics."""
        sensors = {name: ",".join(self.sensors.get(name, ())) for name in names}
        return sensors | ({"odom_topic": self.odometry[0]} if self.odometry else {})


def find_topics(source: Source, settings: InputParameters, given: Mapping[str, Any]) -> Topics:
    """Take the topics that the parameters in `given` name, and find the rest in the recording."""
    named = _named_sensors(source, settings, given)
    chosen = [topic for name in SENSOR_TOPICS for topic in named.get(name, ())]
    odometry = []
    if "odom_topic" in given and settings.odom_source != "tf":
        odometry = _named(source, [ODOMETRY], settings.odom_topic, "odom_topic", settings)
    first = dict(_first_messages(source, [*_SENSOR_TYPES, *TYPES[CAMERA_INFO], ODOMETRY]))
    sorter = SensorSorter(source.topics, first)
    frames = {first[topic].header.frame_id for topic in _of_type(source, ODOMETRY)}
    fixed = {"map", "odom", "world", settings.map_frame, settings.odom_frame, *map(bare, frames)}
    others = [
        topic
        for topic in _of_type(source, *_SENSOR_TYPES)
        if topic not in chosen and sorter.parameter(topic) not in named and not _TRUTH.search(topic)
    ]
    others = sorter.on_board(sorter.readable(others, settings, chosen), fixed - {""})
    if not odometry and settings.odom_source != "tf":
        odometry = _find_odometry(source, chosen or others)
    rivals = _of_type(source, ODOMETRY, TRANSFORMS)
    foreign = of_other_robots([*chosen, *others], odometry or chosen, rivals)
    sorter.unused |= {topic: "it is another robot's" for topic in others if topic in foreign}
    others = sorter.originals([topic for topic in others if topic not in foreign], chosen)
    sensors = {name: [t for t in others if sorter.parameter(t) == name] for name in TYPES} | named
    if CAMERA_INFO not in named:
        sensors[CAMERA_INFO] = sorter.calibrations(sensors, _of_type(source, *TYPES[CAMERA_INFO]))
    used = [*chosen, *others]
    # A sensor's driver may live outside the robot's namespace.
    anchors = [odometry, used] if odometry else [used]
    topics = Topics(
        {name: own for name, own in sensors.items() if own},
        odometry,
        _find_transforms(source, "tf", anchors),
        _find_transforms(source, "tf_static", anchors),
        above(ending_in(_of_type(source, INITIAL_POSE), "initialpose"), used or odometry),
        sorter.unused,
    )
    # The names of a map's landmarks count as tags, and only the pipeline knows those.
    if not used and not given.get("landmarks") and not _has_tags(source, topics, settings):
        raise InputError(_no_sensor(source, topics, settings))
    if not odometry and not topics.transforms:
        raise InputError("; ".join([_no_odometry(source), *_bad_headers(source, used)]))
    return topics


def topics_of(messages: Iterable[Message]) -> Topics:
    """Return the topics that a replay would find in a bag of these messages."""
    return find_topics(_Messages(list(messages)), _DEFAULTS, {})


class _Messages:
    path = "the simulation"

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages
        self.topics = {message.topic: message.type for message in messages}

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        return ((m.topic, m.body) for m in self._messages if m.topic in topics)


def _named_sensors(
    source: Source, settings: InputParameters, given: Collection[str]
) -> dict[str, list[str]]:
    """Return the topics of each parameter that names some, or is emptied to mean none."""
    named: dict[str, list[str]] = {n: [] for n in TYPES if n in given and not getattr(settings, n)}
    for name, parameter in settings.topics().items():
        if parameter in given and (
            found := _named(source, TYPES[parameter], name, parameter, settings)
        ):
            named[parameter] = list(dict.fromkeys(named.get(parameter, []) + found))
    return named


def _named(
    source: Source, kinds: Sequence[str], name: str, parameter: str, settings: InputParameters
) -> list[str]:
    """Return the topic of this name; none if the name is only the default."""
    choices = _of_type(source, *kinds)
    found = [topic for topic in choices if bare(topic) == bare(name)]
    if not found and not name.startswith("/"):
        found = ending_in(choices, name)
    if not found and name != getattr(type(settings), parameter):
        raise InputError(
            f"{source.path} has no {' or '.join(kinds)} messages on {name} (parameter {parameter})"
            + (f"; it has them on {', '.join(choices)}" if choices else ", or on any other topic")
        )
    return one(found, name, parameter)


def _first_messages(source: Source, kinds: Sequence[str]) -> Iterator[tuple[str, Any]]:
    for topic in _of_type(source, *kinds):
        first = next(source.messages([topic]), None)
        if first is None:
            raise DamageError(f"the recording {source.path} lists {topic}, but has nothing on it")
        yield first


def _find_odometry(source: Source, sensors: list[str]) -> list[str]:
    choices = [topic for topic in _of_type(source, ODOMETRY) if not _TRUTH.search(topic)]
    ours = ending_in(choices, _OUR_ODOMETRY)
    choices = nearest([topic for topic in choices if topic not in ours], sensors)
    usual = ending_in(choices, _DEFAULTS.odom_topic)
    usual = above(usual, sensors) or usual
    return one(usual or choices, "odometry", "odom_topic", " (or -p odom_source:=tf)")


def _find_transforms(source: Source, name: str, anchors: list[list[str]]) -> list[str]:
    choices = ending_in(_of_type(source, TRANSFORMS), name)
    choices = [topic for topic in choices if not _TRUTH.search(topic)]
    own = sorted({topic for anchor in anchors if anchor for topic in above(choices, anchor)})
    if not own and len(choices) > 1:
        raise InputError(
            f"the recording has several robots' transforms ({', '.join(choices)}): choose one "
            "robot by its sensor or odometry, as with -p scan_topics:=TOPIC, from "
            + ", ".join(_of_type(source, *_SENSOR_TYPES, ODOMETRY))
        )
    return own or choices


def _has_tags(source: Source, topics: Topics, settings: InputParameters) -> bool:
    transforms = (t for _, body in source.messages(topics.transforms) for t in body.transforms)
    return any(settings.is_tag(bare(item.child_frame_id)) for item in transforms)


def _no_sensor(source: Source, topics: Topics, settings: InputParameters) -> str:
    readable = {kind for name in settings.topic_parameters() for kind in TYPES[name]}
    kinds = ", ".join(kind.rpartition("/")[2] for kind in _SENSOR_TYPES if kind in readable)
    tags = " or TF frame that matches tag_frames" if settings.tag_pattern else ""
    listing = (
        f"{topic} ({topics.unused.get(topic, kind)})"
        for topic, kind in sorted(source.topics.items())
    )
    return f"{source.path} has no sensor to use: no {kinds}{tags}, only {', '.join(listing)}"


def _no_odometry(source: Source) -> str:
    unused = ", ".join(_of_type(source, ODOMETRY))
    return f"{source.path} has no odometry: there is nothing on /tf, and " + (
        f"{unused} is used only if odom_topic names it and odom_source is not tf"
        if unused
        else f"no topic has {ODOMETRY} messages"
    )


def _bad_headers(source: Source, sensors: list[str]) -> Iterator[str]:
    """Yield what would be wrong even with odometry, so that one new recording mends it all."""
    for topic in sensors:
        with suppress(DamageError):
            some = [body for _, body in islice(source.messages([topic]), 3)]
            if not any(map(stamp_of, some)):
                yield f"the stamps on {topic} are zero"
            if not any(bare(body.header.frame_id) for body in some):
                yield f"the messages on {topic} have no frame: their frame_id is empty"


def _of_type(source: Source, *kinds: str) -> list[str]:
    return sorted(topic for topic, kind in source.topics.items() if kind in kinds)
