"""Taking odometry from TF or from a topic, and choosing between them."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from smc_localization.geometry.buffer import SECOND, Track, TransformBuffer, TransformError
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.frames import Frames, choices_in_tf, find_frames, link_below
from smc_localization.pipeline.jumps import Twist, stated_twist
from smc_localization.pipeline.messages import (
    LinkFields,
    Message,
    bare,
    checked_pose,
    stamp_of,
    transform_of,
)
from smc_localization.pipeline.motion import Motion
from smc_localization.pipeline.parameters import InputParameters
from smc_localization.pipeline.stream import GAP, Stream
from smc_localization.pipeline.timing import JUMP

_MOST_SPARE = 2000  # messages of the topic since TF last spoke
SPARE_BATCH = 32  # of those are left unread, unless a reading waits
_INVALID = "has numbers that are not finite, or quaternions of zeros: check its publisher"

Link = tuple[int, str, str, Transform | None]  # the stamp, parent, child and pose, if it is one


class Odometry:
    """The transforms heard so far, and which of them `motion` follows."""

    def __init__(
        self,
        parameters: InputParameters,
        dimension: int,
        counters: Counter[str],
        on_break: Callable[[], None],
    ) -> None:
        """`on_break` is called when time jumps back, or other frames take over."""
        self.transforms = TransformBuffer()
        self.motion = Motion(self.transforms, dimension)
        self._parameters, self._counters = parameters, counters
        self._on_break = on_break
        self._given = Frames(parameters.odom_frame, parameters.base_frame)
        # What hangs from the map is a localizer's result, ours perhaps, and never input.
        self._map_frame = None if parameters.map_frame == self._given.odom else parameters.map_frame
        self._forget_source()

    def _forget_source(self) -> None:
        self.frames: Frames | None = None
        self.source = ""  # "tf" or "topic", once there is one
        self.obstacle = ""  # why there is none
        self.renamed = False  # the topic's frame has the map's name, and goes by another here
        self.base_hangs_from_map = False  # in TF, so that it can have no other parent
        self.topic_stands_in = False  # for TF, which has stopped
        self.stream = Stream(Track(static=False))  # the source's
        self._topic = Stream(Track(static=False))
        self._topic.watch(self.motion.dimension)
        self._topic_frames: Frames | None = None
        self._links: dict[str, Stream] = {}  # TF's moving ones, by child
        self._tf_link = Frames("", "")  # the source, if it is one of them
        self.plain_link: Frames | None = None  # the same, if nothing of ours can be mistaken for it
        self._spare: list[Message] = []
        # The base that other messages have named since the source's last, and their stamps.
        self._rival: tuple[str, int, int] | None = None
        self.motion.forget()

    def add_message(self, message: Message) -> None:
        """Take a nav_msgs/Odometry."""
        if self._parameters.odom_source == "tf":
            return
        if self.source == "tf":
            self._spare.append(message)
            if self.topic_stands_in or not len(self._spare) % SPARE_BATCH:
                self._stand_in()
            return
        parent = bare(message.header.frame_id) or self._given.odom or "odom"
        clash = parent == self._map_frame  # as from MAVROS
        frames = (
            self._given.odom or "odom" if clash else parent,
            bare(message.child_frame_id) or self._given.base or "base_link",
        )
        if self._topic_frames is None:
            self._topic_frames, self.renamed = Frames(*frames), clash
        if frames != self._topic_frames or clash != self.renamed:
            self._note_rival(Frames(*frames), stamp_of(message))
            return
        body = message.pose.pose
        pose = transform_of(body.position, body.orientation, self._counters)
        if pose is None:
            self._topic.complaint = _INVALID
        else:
            self._topic.add(stamp_of(message), frames[0], pose, message.twist.twist)

    def checked(self, fields: LinkFields) -> Link:
        """Return a transform of TF with bare frames and a checked pose."""
        parent = bare(fields[2])
        pose = None if parent == self._map_frame else checked_pose(fields[4:], self._counters)
        return int(fields[0]) * SECOND + int(fields[1]), parent, bare(fields[3]), pose

    def add_sample(self, stamp: int, parent: str, pose: Transform | None) -> None:
        """Take the next transform of the source in TF; None if that is no pose."""
        if pose is None:
            self.stream.complaint = _INVALID
        else:
            self._spare.clear()
            self.topic_stands_in = False
            self.stream.add(stamp, parent, pose)

    def add_samples(self, stamps: list[int], poses: list[Transform], twist: Message | None) -> None:
        """Take more of a steady source, as `Stream.add_usual` does."""
        assert self.frames
        self._spare.clear()
        self.stream.add_usual(stamps, self.frames.odom, poses, twist)

    def steady_seam(self, since: int) -> Transform | None:
        """Return `Motion.steady_seam`, if the source has gone as usual from a stamp on."""
        is_plain = self.is_settled and not self.renamed and not self.topic_stands_in
        return self.motion.steady_seam(since) if is_plain and self.stream.is_steady(since) else None

    def is_bystander(self, parent: str, child: str) -> bool:
        """Say whether a transform on /tf can change neither the source nor a fixed mount."""
        return parent == self._map_frame or (child in self._links and child != self._tf_link.base)

    def add_transform(
        self, stamp: int, parent: str, child: str, pose: Transform | None, static: bool
    ) -> None:
        """Take any transform between two frames."""
        is_relayed = self.renamed and self._topic_frames and child == self._topic_frames.base
        if parent == self._map_frame:
            self.base_hangs_from_map |= bool(is_relayed)
            return
        if pose is None:
            if child and child == self._tf_link.base:
                self.stream.complaint = _INVALID
        elif is_relayed and self._repeats_topic(stamp, pose):
            pass
        elif not parent or not child or parent == child:
            self._counters["invalid_frames"] += 1
        elif child == self._tf_link.base:
            if static:
                self._counters["static_odometry"] += 1
            elif parent != self._tf_link.odom:
                self._note_rival(Frames(parent, child), stamp)
            else:
                self.add_sample(stamp, parent, pose)
        elif not static and (link := self._link(child)):
            link.add(stamp, parent, pose)
        else:
            self._links.pop(child, None)
            self.motion.fixed_mounts.clear()
            self.transforms.add(parent, child, stamp, pose, static)

    def connect(self, sensor_frame: str, stamp: int, in_use: bool, final: bool) -> bool:
        """Settle the frames, and the source for the motion from `stamp` on; say if there is one.

        `in_use`: the pose at `stamp` has been handed out. `final`: no more messages will come.
        """
        if self.is_settled:
            return True
        wanted = self._parameters.odom_source
        frames = self.frames or self._find_frames(sensor_frame, final)
        if frames is None:
            return False
        link = link_below(self.transforms, frames) if wanted != "topic" else None
        tf = self._link(link.base) if link else None
        topic_serves = bool(self.source) or self._topic_serves(frames)
        if link and tf and not (topic_serves and self._topic_is_needed(tf.track, stamp)):
            if not in_use or self.motion.join(stamp, tf):
                self._tf_link, self.plain_link = link, None if self.renamed else link
                self._follow(frames, "tf", tf, link)
        elif topic_serves and not self.source:
            assert self._topic_frames
            self._follow(frames, "topic", self._topic, self._topic_frames)
        return bool(self.source)

    def give_way(self, sensor_frame: str) -> None:
        """Replace a source that has stopped, by the topic or by odometry in other frames."""
        if self._spare:
            self._stand_in()
        above = [sensor_frame, *self.transforms.ancestors(sensor_frame)]
        base, first, last = self._rival or ("", 0, 0)
        goes_on = last - first > JUMP and base in above and self.stream.complaint
        if goes_on or self._moves_in_other_frames(sensor_frame):
            self._counters["odometry_frame_changes"] += 1
            self.transforms.remove(self._tf_link.base)
            self._forget_source()
            self._on_break()

    def absence(self, sensor_frame: str) -> str:
        """Return why there is no source; nothing if the data has one."""
        return "" if self._find_frames(sensor_frame, final=True) else self.obstacle

    def warning(self) -> str:
        """Return what is suspect about the source's recent motion."""
        if self.topic_stands_in:
            return (
                f"odometry {self.frames} on TF has stopped, so {self._parameters.odom_topic} is "
                "followed in its place: restart the transform's publisher"
            )
        if self.stream.bridge and self.stream.bridge.is_restless:
            return (
                f"odometry {self.frames} on {self.origin} leaps there and back: "
                "check that only one node publishes it"
            )
        return ""

    @property
    def is_settled(self) -> bool:
        """Whether no other source can take over. For that, TF must hold the base."""
        if self.source in ("tf", self._parameters.odom_source):
            return True
        return self.frames is not None and not self.transforms.track(self.frames.base)

    @property
    def spare_count(self) -> int:
        """How many messages of the topic have come since TF last spoke."""
        return len(self._spare)

    @property
    def origin(self) -> str:
        """Where the source is heard, for a message."""
        return "TF" if self.source == "tf" else self._parameters.odom_topic

    @property
    def newest(self) -> int:
        """The stamp of the source's last sample. There must be a source."""
        return self.stream.newest

    def relayed(self) -> tuple[str, Transform] | None:
        """Return the topic's child frame and newest pose, if TF needs them to reach the base."""
        if not self.renamed or self.source != "topic":
            return None
        assert self._topic_frames
        return self._topic_frames.base, self._topic.track.at(None)[1]

    def twist(self) -> Twist:
        """Return the base's newest velocity: as the topic states it, or else as it has moved."""
        is_stated = self.source == "topic" and self.motion.is_direct
        return (stated_twist(self._topic.twist) if is_stated else None) or self.motion.twist()

    def _link(self, child: str) -> Stream | None:
        """Return the stream of a frame that TF has as moving."""
        if child not in self._links and (track := self.transforms.track(child)):
            if track.static:
                return None
            self._links[child] = Stream(track)
        return self._links.get(child)

    def _follow(self, frames: Frames, source: str, stream: Stream, link: Frames) -> None:
        self.frames, self.source, self.stream = frames, source, stream
        self.motion.follow(frames, stream, link, is_in_tf=source == "tf")
        stream.report_to(self._counters, self._on_break)

    def _stand_in(self) -> None:
        """Once the topic has gone on for a while without TF, take its poses for TF's.

        If the two differ, the change is a jump like any other.
        """
        spare, stamps = self._spare, self.stream.track.stamps
        if not self.topic_stands_in:
            del spare[:-_MOST_SPARE]
            period = min(stamps[-1] - stamps[-2], JUMP) if len(stamps) > 1 else JUMP
            if stamp_of(spare[-1]) - stamp_of(spare[0]) <= max(GAP, 3 * period):
                return
        self._spare, link = [], self._tf_link
        for each in spare:
            stamp, body = stamp_of(each), each.pose.pose
            pose = transform_of(body.position, body.orientation, self._counters)
            if pose and stamp > stamps[-1] and bare(each.header.frame_id) == link.odom:
                with suppress(TransformError):
                    pose @= self.transforms.lookup(bare(each.child_frame_id), link.base, stamp)
                    self.stream.add(stamp, link.odom, pose, each.twist.twist)
                    self.topic_stands_in = True

    def _note_rival(self, frames: Frames, stamp: int) -> None:
        self._counters["odometry_in_other_frames"] += 1
        since = self._rival[1] if self._rival and self.stream.complaint else stamp
        self.stream.complaint = f"has stopped, and {frames} comes in its place"
        self._rival = frames.base, since, stamp

    def _moves_in_other_frames(self, sensor_frame: str) -> bool:
        """Say whether the sensor now hangs from other odometry in TF, and from that alone."""
        choices = choices_in_tf(self.transforms, sensor_frame, self._given)
        if self._parameters.odom_source == "topic" or len(choices) != 1:
            return False
        (frames,) = choices
        is_other = frames != self.frames and frames != self._tf_link and frames.named_like_odometry
        return is_other and (self.transforms.span(*frames) or (0, 0))[1] > self.newest + JUMP

    def _repeats_topic(self, stamp: int, pose: Transform) -> bool:
        """Say whether this is what `relayed` gave, heard back."""
        stamps = self._topic.track.stamps
        if not stamps or not stamps[0] <= stamp <= stamps[-1]:
            return False
        return math.dist(self._topic.track.at(stamp)[1], pose) < 1e-6

    def _find_frames(self, sensor_frame: str, final: bool) -> Frames | None:
        topic = self._topic_frames if self._topic.track.stamps else None
        found = find_frames(self.transforms, sensor_frame, topic, self._parameters, final)
        if isinstance(found, Frames):
            return found
        self.obstacle = found
        return None

    def _topic_serves(self, frames: Frames) -> bool:
        topic = self._topic_frames
        if topic is None or not self._topic.track.stamps:
            return False
        self.obstacle = (
            f"no odometry from {frames.odom} to {frames.base}: "
            f"{self._parameters.odom_topic} gives {topic}, and TF does not join the frames"
        )
        try:
            self.transforms.span(topic.base, frames.base)
        except TransformError:
            return False
        return topic.odom == frames.odom

    def _topic_is_needed(self, tf: Track, stamp: int) -> bool:
        """Say whether TF begins too late for `stamp` while the topic keeps coming."""
        return tf.stamps[0] > stamp and self._topic.track.stamps[-1] > tf.stamps[-1] - GAP
