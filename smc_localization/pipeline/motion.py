"""The base's motion by odometry, without its jumps, to be read at any stamp."""

from contextlib import suppress

from smc_localization.geometry.buffer import SECOND, Track, TransformBuffer, TransformError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.pipeline.frames import Frames
from smc_localization.pipeline.jumps import Bridge, Twist, seam, twist_between
from smc_localization.pipeline.stream import Stream

_TWIST_TIME = SECOND // 20  # over which a velocity is measured


class Motion:
    """Reads whichever stream is odometry's source. A stamp out of reach is a TransformError."""

    def __init__(self, transforms: TransformBuffer, dimension: int) -> None:
        self._transforms, self.dimension = transforms, dimension
        self.forget()

    def forget(self) -> None:
        """Have no source."""
        self._stream, self._bridge = Stream(Track(static=False)), Bridge(self.dimension)
        self._frames = self._link = Frames("", "")
        self._is_in_tf = self.is_direct = False  # direct: the samples are the base's poses
        self._seam = IDENTITY  # keeps the motion continuous across a change of source
        self.fixed_mounts: dict[str, Transform] = {}  # by frame; to be cleared when TF changes

    def follow(self, frames: Frames, stream: Stream, link: Frames, is_in_tf: bool) -> None:
        """Take a source, whose own frames are `link`."""
        self._stream, self._bridge = stream, stream.watch(self.dimension)
        self._frames, self._link = frames, link
        self._is_in_tf, self.is_direct = is_in_tf, frames == link

    def join(self, stamp: int, tf: Stream) -> bool:
        """Let TF's motion go on from the present source's pose at `stamp`, if TF has reached it."""
        joined = max(stamp, tf.track.stamps[0])
        try:
            before = self.spatial(max(stamp, self._stream.oldest))
            after = self._transforms.lookup(*self._frames, joined)
        except TransformError:
            return False
        tf.watch(self.dimension, joined)  # its jumps up to there are part of the seam
        if before != after:
            self._seam = seam(before, after, self.dimension)
        return True

    def at(self, stamp: int) -> Transform:
        """Return the pose of the base, flat in a planar run."""
        return self.flat(self.spatial(stamp))

    def flat(self, pose: Transform) -> Transform:
        """Return a pose as the estimator takes it."""
        return pose.flattened() if self.dimension == 2 else pose

    def spatial(self, stamp: int) -> Transform:
        """Return the whole pose of the base."""
        if self.is_direct and not self._bridge.jumps and self._seam is IDENTITY:  # as usual
            return self._stream.track.at(stamp)[1]
        for before, after, _ in self._bridge.jumps:
            if before < stamp < after:
                share = (stamp - before) / (after - before)
                return self.spatial(before).towards(self.spatial(after), share)
        pose, seams = self._reported(stamp), self._seams(stamp)
        return pose if seams is IDENTITY else seams @ pose

    def steady_seam(self, since: int) -> Transform | None:
        """Return what takes the samples to `spatial` from a stamp on, if one transform does."""
        jumps = self._bridge.jumps
        if not self.is_direct or (jumps and jumps[-1].after > since):
            return None
        return self._seams(since)

    def mount(self, frame: str, stamp: int) -> Transform:
        """Return the pose of a frame in the base's."""
        if mount := self.fixed_mounts.get(frame):
            return mount
        mount = self._transforms.lookup(self._frames.base, frame, stamp)
        if self._transforms.span(self._frames.base, frame) is None:
            self.fixed_mounts[frame] = mount
        return mount

    def first(self, stamp: int) -> Transform:
        """Return the base's pose at the source's very first sample. `stamp` is one in reach."""
        assert self._stream.first
        base_in_link = self._stream.track.at(stamp)[1].step_to(self._reported(stamp))
        return self.flat(self._stream.first @ base_in_link)

    def correction(self, carry: Transform) -> Transform:
        """Return map -> odom now, given the transform that takes the poses of `at` to the map."""
        seams = self._seams(self._stream.newest)
        return carry if seams is IDENTITY else carry @ seams

    def twist(self) -> Twist:
        """Return the velocity at which the base has last moved."""
        now = self._stream.newest
        then = max(now - _TWIST_TIME, self._stream.oldest)
        try:
            return twist_between(self.spatial(then), self.spatial(now), (now - then) / SECOND)
        except TransformError:
            return twist_between(IDENTITY, IDENTITY, 0.0)

    def _reported(self, stamp: int) -> Transform:
        if self.is_direct:
            return self._stream.track.at(stamp)[1]
        if self._is_in_tf:
            return self._transforms.lookup(*self._frames, stamp)
        onwards = self._transforms.lookup(self._link.base, self._frames.base, stamp)
        return self._stream.track.at(stamp)[1] @ onwards

    def _seams(self, stamp: int) -> Transform:
        """Return what takes a reported pose to a continuous one."""
        jumps = self._bridge.jumps
        if not jumps:
            return self._seam
        passed = (jump.seams[1] for jump in reversed(jumps) if jump.after <= stamp)
        seams = next(passed, jumps[0].seams[0])
        if (parent := self._stream.track.at(None)[0]) != self._frames.odom:
            with suppress(TransformError):
                above = self._transforms.lookup(self._frames.odom, parent, stamp)
                seams = above @ seams @ above.inverse()
        return self._seam @ seams
