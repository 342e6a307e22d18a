"""Odometry from TF or from a topic, as one motion of the base that can be read at any stamp."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress

from smc_localization.geometry.buffer import SECOND, Track, TransformBuffer, TransformError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.pipeline.frames import Frames, choices_in_tf, link_below
from smc_localization.pipeline.jumps import Bridge, Twist, seam, stated_twist, twist_between
from smc_localization.pipeline.messages import Message, bare, stamp_of, transform_of
from smc_localization.pipeline.parameters import InputParameters
from smc_localization.pipeline.timing import JUMP, SHORTEST_LEAP, STUCK, UNSTAMPED, StampGate

_GAP = SECOND  # between samples further apart than this, nobody knows where the base was
_TOPIC_GRACE = SECOND  # how long the topic has to name the frames before TF's are guessed
_TWIST_TIME = SECOND // 20  # over which a velocity is measured
_STILL = 0.1  # in position and quaternion together
_INVALID = "has numbers that are not finite, or quaternions of zeros: check its publisher"

_Sample = tuple[str, Transform, Message | None]  # the parent, the pose in it, and the twist


class Odometry:
    """The transforms heard so far, and among them the pose of the base in the odom frame."""

    def __init__(
        self,
        parameters: InputParameters,
        dimension: int,
        counters: Counter[str],
        on_break: Callable[[], None],
    ) -> None:
        """`on_break` is called when time jumps back, or other frames take over."""
        self.transforms = TransformBuffer()
        self._parameters, self._dimension = parameters, dimension
        self._counters = counters
        self._on_break = on_break
        self._given = Frames(parameters.odom_frame, parameters.base_frame)
        self._forget_source()

    def _forget_source(self) -> None:
        self.frames: Frames | None = None
        self.source = ""  # "tf" or "topic", once there is one
        self.obstacle = ""  # why there is none
        self.complaint = ""  # what is wrong with its messages since the last that was used
        self.renamed = False  # the topic's frame has the map's name, and goes by another here
        self.base_hangs_from_map = False  # in TF, so that it can have no other parent
        self._refused = 0  # the last stamp that was not new
        self._topic = Track(static=False)
        self._topic_frames: Frames | None = None
        self._track = Track(static=False)  # the source's samples
        self._tf_link = Frames("", "")
        # The base that its messages have named since then, and their first and last stamp.
        self._rival: tuple[str, int, int] | None = None
        self._seam = IDENTITY  # keeps the motion continuous across a change of source
        self._gates: defaultdict[Track, StampGate[_Sample]] = defaultdict(StampGate)
        # Only the topic and the source are watched for jumps.
        self._bridges = {self._topic: Bridge(self._dimension)}
        self._bridge = Bridge(self._dimension)  # the source's
        self._twist: Message | None = None  # of the topic's newest sample

    def add_message(self, message: Message) -> None:
        """Take a nav_msgs/Odometry."""
        if self.source == "tf" or self._parameters.odom_source == "tf":
            return
        parent = bare(message.header.frame_id) or self._given.odom or "odom"
        clash = parent == self._parameters.map_frame != self._given.odom  # as from MAVROS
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
            self.complaint = _INVALID
        else:
            self._offer(self._topic, stamp_of(message), (frames[0], pose, message.twist.twist))

    def add_transform(self, parent: str, child: str, item: Message, static: bool) -> None:
        """Take a geometry_msgs/TransformStamped between these frames."""
        base = self._topic_frames.base if self._topic_frames and self.renamed else None
        # What hangs from the map is a localizer's result, ours perhaps, and never input.
        if parent == self._parameters.map_frame != self._given.odom:
            self.base_hangs_from_map |= child == base
            return
        body, stamp = item.transform, stamp_of(item)
        pose = transform_of(body.translation, body.rotation, self._counters)
        if pose is None and child and child == self._tf_link.base:
            self.complaint = _INVALID
        if pose is None or (child == base and self._repeats_topic(stamp, pose)):
            return
        track = self.transforms.track(child)
        if not parent or not child or parent == child:
            self._counters["invalid_frames"] += 1
        elif static and child == self._tf_link.base:
            self._counters["static_odometry"] += 1
        elif child == self._tf_link.base and parent != self._tf_link.odom:
            self._note_rival(Frames(parent, child), stamp)
        elif static or track is None or track.static:
            if track:
                self._gates.pop(track, None)
            self.transforms.add(parent, child, stamp, pose, static)
        else:
            self._offer(track, stamp, (parent, pose, None))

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
                self._tf_link = link
                self._follow(frames, "tf", track)
        elif topic_serves and not self.source:
            self._follow(frames, "topic", self._topic)
        return bool(self.source)

    def give_way(self, sensor_frame: str) -> None:
        """Give up a source that has stopped, if odometry has gone on in other frames."""
        above = [sensor_frame, *self.transforms.ancestors(sensor_frame)]
        base, first, last = self._rival or ("", 0, 0)
        if (last - first > JUMP and base in above) or self._moves_in_other_frames(sensor_frame):
            self._counters["odometry_frame_changes"] += 1
            self.transforms.remove(self._tf_link.base)
            self._forget_source()
            self._on_break()

    def finish(self) -> None:
        """Believe a last sample that came after a short pause: no other will confirm it."""
        gate = self._gates[self._track]
        if gate.held and self.newest < gate.held[0] <= self.newest + JUMP:
            (stamp, sample), gate.held = gate.held, None
            self._extend(self._track, stamp, *sample)

    def absence(self, sensor_frame: str) -> str:
        """Return why there is no source; nothing if the data has one."""
        return "" if self._find_frames(sensor_frame, final=True) else self.obstacle

    def warning(self) -> str:
        """Return what is suspect about the source's recent motion."""
        if not self._bridge.is_restless:
            return ""
        return (
            f"odometry {self.frames} on {self.origin} leaps there and back: "
            "check that only one node publishes it"
        )

    @property
    def origin(self) -> str:
        """Where the source is heard, for a message."""
        return "TF" if self.source == "tf" else self._parameters.odom_topic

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

    def is_guesswork(self, stamp: int) -> bool:
        """Say whether a stamp lies in a long and unusual gap, in which the base has moved."""
        stamps, samples = self._track.stamps, self._track.samples
        after = bisect_left(stamps, stamp)
        gap = stamps[after] - stamps[after - 1] if after and stamps[after] != stamp else 0
        if gap <= JUMP:
            return False
        is_usual = after > 1 and gap < 3 * (stamps[after - 1] - stamps[after - 2])
        return not is_usual and math.dist(samples[after - 1][1], samples[after][1]) > _STILL

    @property
    def may_have_looped(self) -> bool:
        """Whether the source's last message had a stamp far back, which the next may confirm."""
        held = self._gates[self._track].held
        return held is not None and held[0] < self.newest

    def at(self, stamp: int) -> Transform:
        """Return the pose of the base, flat in a planar run, or raise a TransformError."""
        return self.flat(self.spatial(stamp))

    def flat(self, pose: Transform) -> Transform:
        """Return a pose as the estimator takes it."""
        return pose.flattened() if self._dimension == 2 else pose

    def spatial(self, stamp: int) -> Transform:
        """Return the whole pose of the base, with the jumps taken out."""
        for before, after, _ in self._bridge.jumps:
            if before < stamp < after:
                share = (stamp - before) / (after - before)
                return self.spatial(before).towards(self.spatial(after), share)
        pose, seams = self._reported(stamp), self._seams(stamp)
        return pose if seams is IDENTITY else seams @ pose

    def correction(self, carry: Transform) -> Transform:
        """Return map -> odom now, given the transform that takes the poses of `at` to the map."""
        seams = self._seams(self.newest)
        return carry if seams is IDENTITY else carry @ seams

    def relayed(self) -> tuple[str, Transform] | None:
        """Return the topic's child frame and newest pose, if TF needs them to reach the base."""
        if not self.renamed or self.source != "topic":
            return None
        assert self._topic_frames
        return self._topic_frames.base, self._topic.at(None)[1]

    def twist(self) -> Twist:
        """Return the base's newest velocity: as the topic states it, or else as it has moved."""
        is_base = self.source == "topic" and self.frames == self._topic_frames
        if is_base and (stated := stated_twist(self._twist)):
            return stated
        now = self.newest
        then = max(now - _TWIST_TIME, self.oldest)
        try:
            return twist_between(self.spatial(then), self.spatial(now), (now - then) / SECOND)
        except TransformError:
            return twist_between(IDENTITY, IDENTITY, 0.0)

    def _seams(self, stamp: int) -> Transform:
        """Return what takes a reported pose to a continuous one."""
        jumps = self._bridge.jumps
        if not jumps:
            return self._seam
        passed = (jump.seams[1] for jump in reversed(jumps) if jump.after <= stamp)
        seams = next(passed, jumps[0].seams[0])
        assert self.frames
        if (parent := self._track.at(None)[0]) != self.frames.odom:
            with suppress(TransformError):
                above = self.transforms.lookup(self.frames.odom, parent, stamp)
                seams = above @ seams @ above.inverse()
        return self._seam @ seams

    def _follow(self, frames: Frames, source: str, track: Track) -> None:
        self.frames, self.source = frames, source
        self._track, self._bridge = track, self._bridge_of(track)
        if self._bridge.count:
            self._counters["odometry_jumps"] += self._bridge.count

    def _note_rival(self, frames: Frames, stamp: int) -> None:
        self._counters["odometry_in_other_frames"] += 1
        self.complaint = f"has stopped, and {frames} comes in its place"
        self._rival = frames.base, self._rival[1] if self._rival else stamp, stamp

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
        stamps = self._topic.stamps
        if not stamps or not stamps[0] <= stamp <= stamps[-1]:
            return False
        return math.dist(self._topic.at(stamp)[1], pose) < 1e-6

    def _reported(self, stamp: int) -> Transform:
        assert self.frames
        odom, base = self.frames
        if self.source == "tf":
            return self.transforms.lookup(odom, base, stamp)
        assert self._topic_frames
        pose, child = self._topic.at(stamp)[1], self._topic_frames.base
        return pose if child == base else pose @ self.transforms.lookup(child, base, stamp)

    def _bridge_of(self, track: Track, since: int = 0) -> Bridge:
        if track not in self._bridges:
            bridge = self._bridges[track] = Bridge(self._dimension)
            for stamp, (_, pose) in zip(track.stamps, track.samples, strict=True):
                if stamp >= since:
                    bridge.add(stamp, pose)
        return self._bridges[track]

    def _offer(self, track: Track, stamp: int, sample: _Sample) -> None:
        gate, stamps = self._gates[track], track.stamps
        if stamps and 0 < stamp - stamps[-1] <= SHORTEST_LEAP and gate.held is None:  # as usual
            self._append(track, stamp, *sample)
            return
        samples, stray = gate.admit(stamps, stamp, sample)
        if stray and track is self._track:
            self._counters["stray_odometry"] += 1
        for its_stamp, its_sample in samples:
            self._extend(track, its_stamp, *its_sample)

    def _extend(
        self, track: Track, stamp: int, parent: str, pose: Transform, twist: Message | None
    ) -> None:
        stamps, bridge, is_source = track.stamps, self._bridges.get(track), track is self._track
        looped = bool(stamps) and 0 != stamp < stamps[-1] - JUMP
        if stamps and stamp <= stamps[-1] and not looped:
            # Not sorted in: that would change the past, for some orders of arrival and not others.
            if stamp < stamps[-1] and bridge:
                bridge.doubt()
            if is_source:
                kind = "repeated" if stamp == stamps[-1] else "backward"
                self._counters[f"{kind}_odometry"] += 1
                if not stamp:
                    self.complaint = f"has stamps that are zero: {UNSTAMPED}"
                elif stamp == stamps[-1] == self._refused:  # twice, so it is not just a duplicate
                    self.complaint = f"has stamps that do not advance: {STUCK}"
                self._refused = stamp
            return
        if looped:
            track.clear()
            if bridge:
                bridge.restart()
        self._append(track, stamp, parent, pose, twist)
        if looped and is_source:
            if len(stamps) > 1:
                self._counters["time_jumps"] += 1
                self._on_break()
            else:
                self._counters["stray_odometry"] += 1

    def _append(
        self, track: Track, stamp: int, parent: str, pose: Transform, twist: Message | None
    ) -> None:
        track.add(stamp, parent, pose)
        if track is self._track:
            self.complaint, self._rival = "", None
        if bridge := self._bridges.get(track):
            self._twist = twist or self._twist
            if bridge.add(stamp, pose, twist) and track is self._track:
                self._counters["odometry_jumps"] += 1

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
        down_to = f"{given.odom or 'an odom frame'} to {given.base or sensor_frame or 'a sensor'}"
        in_tf = f"TF has no moving transform from {down_to}"
        if given.base or given.odom:
            in_tf += " (see odom_frame and base_frame, or AMCL's odom_frame_id and base_frame_id)"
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
        joined = max(stamp, tf.stamps[0])
        try:
            before = self.spatial(max(stamp, self.oldest))
            after = self.transforms.lookup(*frames, joined)
        except TransformError:
            return False
        self._bridge_of(tf, joined)  # its jumps up to there are part of the seam
        if before != after:
            self._seam = seam(before, after, self._dimension)
        return True
