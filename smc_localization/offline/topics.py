"""Which topics of a recording a replay uses."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from smc_localization.base.errors import InputError
from smc_localization.offline.message_types import INITIAL_POSE, ODOMETRY, SCAN, TRANSFORMS
from smc_localization.offline.recording import Recording
from smc_localization.pipeline.messages import bare
from smc_localization.pipeline.parameters import PipelineParameters

_DEFAULTS = PipelineParameters()
_TRUTH = re.compile(r"truth|mocap|vicon|optitrack|(^|[/_])(gt|true|p3d)($|[/_])", re.IGNORECASE)


class Topics(NamedTuple):
    """Topics by what they carry."""

    scans: Sequence[str]
    odometry: Sequence[str]  # one, or none
    transforms: Sequence[str]
    static_transforms: Sequence[str]
    initial_poses: Sequence[str] = ()

    def names(self) -> list[str]:
        """Return all of them."""
        return [topic for topics in self for topic in topics]

    def parameters(self) -> dict[str, str]:
        """Return the parameters that name them."""
        scans = {"scan_topics": ",".join(self.scans)}
        return scans | ({"odom_topic": self.odometry[0]} if self.odometry else {})


def find_topics(
    recording: Recording, settings: PipelineParameters, given: Collection[str]
) -> Topics:
    """Take the topics that the parameters in `given` name, and find the rest in the recording."""
    scans = []
    if "scan_topics" in given:
        for name in settings.scan_topic_names:
            scans += _named(recording, SCAN, name, "scan_topics")
    odometry = []
    if settings.odom_source != "tf":
        if "odom_topic" in given:
            odometry = _named(recording, ODOMETRY, settings.odom_topic, "odom_topic")
        odometry = odometry or _find_odometry(recording, scans or _scan_topics(recording))
    scans = list(dict.fromkeys(scans)) or _find_scans(recording, odometry)
    transforms = _find_transforms(recording, "tf", scans)
    if not odometry and not transforms:
        unused = ", ".join(_of_type(recording, ODOMETRY))
        raise InputError(
            f"{recording.path} has no odometry: there is nothing on /tf, and "
            + (
                f"{unused} is used only if odom_topic names it and odom_source is not tf"
                if unused
                else f"no topic has {ODOMETRY} messages"
            )
        )
    initial_poses = _ending_in(_of_type(recording, INITIAL_POSE), "initialpose")
    return Topics(
        scans,
        odometry,
        transforms,
        _find_transforms(recording, "tf_static", scans),
        _above(initial_poses, scans),
    )


def _named(recording: Recording, kind: str, name: str, parameter: str) -> list[str]:
    """Return the topic of this name; none if the name is only the default."""
    choices = _of_type(recording, kind)
    found = [topic for topic in choices if bare(topic) == bare(name)]
    if not found and not name.startswith("/"):
        found = _ending_in(choices, name)
    if not found and name != getattr(_DEFAULTS, parameter):
        raise InputError(
            f"{recording.path} has no {kind} messages on {name} (parameter {parameter})"
            + (f"; it has them on {', '.join(choices)}" if choices else ", or on any other topic")
        )
    return _one(found, name, parameter)


def _scan_topics(recording: Recording) -> list[str]:
    scans = _of_type(recording, SCAN)
    if not scans:
        listing = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(recording.topics.items()))
        raise InputError(f"{recording.path} has no {SCAN} messages, only {listing}")
    return scans


def _find_odometry(recording: Recording, scans: list[str]) -> list[str]:
    choices = [topic for topic in _of_type(recording, ODOMETRY) if not _TRUTH.search(topic)]
    choices = _nearest(choices, scans)
    usual = _ending_in(choices, _DEFAULTS.odom_topic)
    usual = _above(usual, scans) or usual
    return _one(usual or choices, "odometry", "odom_topic", " (or -p odom_source:=tf)")


def _find_scans(recording: Recording, odometry: list[str]) -> list[str]:
    """Return a topic for each lidar: a filtered copy of a scan is no new evidence."""
    by_frame = defaultdict(list)
    for topic in _nearest(_scan_topics(recording), odometry):
        for _, first in recording.messages([topic]):
            by_frame[bare(first.header.frame_id)].append(topic)
            break
    scans = []
    for frame, topics in by_frame.items():
        usual = _ending_in(topics, _DEFAULTS.scan_topics)
        scans += _one(usual or topics, f"the lidar in frame {frame}", "scan_topics")
    return scans or _scan_topics(recording)


def _find_transforms(recording: Recording, name: str, scans: list[str]) -> list[str]:
    choices = _ending_in(_of_type(recording, TRANSFORMS), name)
    choices = [topic for topic in choices if not _TRUTH.search(topic)]
    own = _above(choices, scans)
    if not own and len(choices) > 1:
        raise InputError(
            f"the recording has several robots' transforms ({', '.join(choices)}): choose one "
            f"robot's scans with -p scan_topics:=TOPIC, from {', '.join(_scan_topics(recording))}"
        )
    return own or choices


def _one(choices: list[str], what: str, parameter: str, otherwise: str = "") -> list[str]:
    if len(choices) > 1:
        raise InputError(
            f"{what} could be {' or '.join(choices)}: choose with -p {parameter}:=TOPIC{otherwise}"
        )
    return choices


def _of_type(recording: Recording, kind: str) -> list[str]:
    return sorted(topic for topic, its_kind in recording.topics.items() if its_kind == kind)


def _ending_in(topics: list[str], name: str) -> list[str]:
    return [topic for topic in topics if f"/{topic}".endswith(f"/{name}")]


def _namespace(*topics: str) -> list[str]:
    """Return the parts of the namespace that the topics share."""
    levels = zip(*(bare(topic).split("/")[:-1] for topic in topics), strict=False)
    return [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]


def _nearest(choices: list[str], anchors: list[str]) -> list[str]:
    """Return the choices that share the most of their namespace with all the anchors."""
    shared = [len(_namespace(topic, *anchors)) if anchors else 0 for topic in choices]
    return [topic for topic, depth in zip(choices, shared, strict=True) if depth == max(shared)]


def _above(choices: list[str], anchors: list[str]) -> list[str]:
    """Return the choices whose namespace holds all the anchors."""
    return [topic for topic in choices if _namespace(topic, *anchors) == _namespace(topic)]
