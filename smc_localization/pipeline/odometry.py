"""Odometry from TF or from a topic, as one motion of the base that can be read at any stamp."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable

from smc_localization.geometry.buffer import SECOND, Track, TransformBuffer, TransformError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.pipeline.frames import Frames, choices_in_tf, link_below
from smc_localization.pipeline.messages import Message, bare, stamp_of, transform_of
from smc_localization.pipeline.parameters import PipelineParameters
from smc_localization.pipeline.timing import JUMP

_GAP = SECOND  # between samples further apart than this, nobody knows where the base was
_TOPIC_GRACE = SECOND  # how long the topic has to name the frames before TF's are guessed


class Odometry:
    """The transforms heard so far, and among them the pose of the base in the odom frame."""

    def __init__(
        self, parameters: PipelineParameters, counters: Counter[str], on_jump: Callable[[], None]
    ) -> None:
        self.transforms = TransformBuffer()
        self.frames: Frames | None = None
        self.source = ""  # "tf" or "topic", once there is one
        self.obstacle = ""  # why there is none
        self._parameters = parameters
        self._counters = counters
        self._on_jump = on_jump
        self._given = Frames(parameters.odom_frame, parameters.base_frame)
        self._topic = Track(static=False)
        self._topic_frames: Frames | None = None
        self._track = Track(static=False)  # the source's samples
        self._tf_child = ""
        self._seam = IDENTITY  # keeps the motion continuous across a change of source

    def add_message(self, message: Message) -> None:
        """Take a nav_msgs/Odometry."""
        if self.source == "tf" or self._parameters.odom_source == "tf":
            return
        frames = (
            bare(message.header.frame_id) or self._given.odom or "odom",
            bare(message.child_frame_id) or self._given.base or "base_link",
        )
        if self._topic_frames is None:
            self._topic_frames = Frames(*frames)
        if frames != self._topic_frames:
            self._counters["odometry_in_other_frames"] += 1
            return
        body = message.pose.pose
        pose = transform_of(body.position, body.orientation, self._counters)
        if pose is not None:
            self._extend(self._topic, stamp_of(message), frames[0], pose)

    def add_transforms(self, message: Message, static: bool) -> None:
        """Take a tf2_msgs/TFMessage."""
        for item in message.transforms:
            parent, child = bare(item.header.frame_id), bare(item.child_frame_id)
            # What hangs from the map is a localizer's result, ours perhaps, and never input.
            if parent == self._parameters.map_frame != self._given.odom:
                continue
            body = item.transform
            pose = transform_of(body.translation, body.rotation, self._counters)
            if pose is None:
                continue
            track = self.transforms.track(child)
            if not parent or not child or parent == child:
                self._counters["invalid_frames"] += 1
            elif static and child == self._tf_child:
                self._counters["static_odometry"] += 1
            elif static or track is None or track.static:
                self.transforms.add(parent, child, stamp_of(item), pose, static)
            else:
                self._extend(track, stamp_of(item), parent, pose)

    def connect(self, sensor_frame: str, stamp: int, in_use: bool, final: bool) -> bool:
        """Settle the frames, and the source for the motion from `stamp` on; say if there is one.

        `in_use`: the pose at `stamp` has been handed out. `final`: no more messages will come.
        """
        wanted = self._parameters.odom_source
        if self.source in ("tf", wanted):
            return True
        frames = self.frames or self._find_frames(sensor_frame, final)
        if frames is None:
            return False
        link = link_below(self.transforms, frames) if wanted != "topic" else None
        track = self.transforms.track(link.base) if link else None
        topic_serves = bool(self.source) or self._topic_serves(frames)
        if link and track and not (topic_serves and self._topic_is_needed(track, stamp)):
            if not in_use or self._join_to_tf(frames, stamp, track):
                self.frames, self.source, self._track = frames, "tf", track
                self._tf_child = link.base
        elif topic_serves:
            self.frames, self.source, self._track = frames, "topic", self._topic
        return bool(self.source)

    @property
    def newest(self) -> int:
        """The stamp of the source's last sample. There must be a source."""
        return self._track.stamps[-1]

    @property
    def oldest(self) -> int:
        """The stamp of the first sample that the source still has."""
        return self._track.stamps[0]

    def next_known(self, stamp: int) -> int:
        """Return `stamp`, or the end of the gap that it lies in. It must not be after `newest`."""
        stamps = self._track.stamps
        after = bisect_left(stamps, stamp)
        return stamps[after] if not after or stamps[after] - stamps[after - 1] > _GAP else stamp

    def at(self, stamp: int) -> Transform:
        """Return the planar pose of the base, or raise a TransformError."""
        pose = self._reported(stamp).flattened()
        return pose if self._seam is IDENTITY else self._seam @ pose

    def correction(self, carry: Transform) -> Transform:
        """Return map -> odom, given the transform that takes the poses of `at` to the map."""
        return carry if self._seam is IDENTITY else carry @ self._seam

    def _reported(self, stamp: int) -> Transform:
        assert self.frames
        odom, base = self.frames
        if self.source == "tf":
            return self.transforms.lookup(odom, base, stamp)
        assert self._topic_frames
        pose, child = self._topic.at(stamp)[1], self._topic_frames.base
        return pose if child == base else pose @ self.transforms.lookup(child, base, stamp)

    def _extend(self, track: Track, stamp: int, parent: str, pose: Transform) -> None:
        stamps = track.stamps
        if not stamps or stamp > stamps[-1]:
            track.add(stamp, parent, pose)
        elif stamp and stamp < stamps[-1] - JUMP:
            track.clear()
            track.add(stamp, parent, pose)
            if track is self._track:
                self._on_jump()
        elif track is self._track:
            # Not sorted in: that would change the past, for some orders of arrival and not others.
            kind = "repeated" if stamp == stamps[-1] else "backward"
            self._counters[f"{kind}_odometry"] += 1

    def _find_frames(self, sensor_frame: str, final: bool) -> Frames | None:
        given, topic, wanted = self._given, self._topic_frames, self._parameters.odom_source
        choices = choices_in_tf(self.transforms, sensor_frame, given) if wanted != "topic" else []
        if topic and self._topic.stamps:
            named = Frames(given.odom or topic.odom, given.base or topic.base)
            in_tf = len(choices) == 1 and (given.odom or choices[0].named_like_odometry)
            return choices[0] if in_tf and not link_below(self.transforms, named) else named
        if len(choices) > 1:
            self.obstacle = (
                f"odometry in TF could be {' or '.join(map(str, choices))}: "
                "set odom_frame and base_frame"
            )
            return None
        if choices:
            (frames,) = choices
            first, last = self.transforms.span(*frames) or (0, 0)
            sure = given.odom or frames.named_like_odometry or wanted == "tf"
            if sure or final or last - first >= _TOPIC_GRACE:
                return frames
        on_topic = f"nothing usable has arrived on {self._parameters.odom_topic}"
        down_to = f"{given.odom or 'an odom frame'} to {given.base or sensor_frame}"
        in_tf = f"TF has no moving transform from {down_to}"
        reasons = {"topic": on_topic, "tf": in_tf, "auto": f"{on_topic}, and {in_tf}"}
        self.obstacle = f"no odometry: {reasons[wanted]}"
        return None

    def _topic_serves(self, frames: Frames) -> bool:
        topic = self._topic_frames
        if topic is None or not self._topic.stamps:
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
        return tf.stamps[0] > stamp and self._topic.stamps[-1] > tf.stamps[-1] - _GAP

    def _join_to_tf(self, frames: Frames, stamp: int, tf: Track) -> bool:
        """Let TF's motion go on from the topic's pose at `stamp`, if TF has reached that."""
        try:
            before = self._reported(max(stamp, self.oldest))
            after = self.transforms.lookup(*frames, max(stamp, tf.stamps[0]))
        except TransformError:
            return False
        if before != after:
            self._seam = before.flattened() @ after.flattened().inverse()
        return True
