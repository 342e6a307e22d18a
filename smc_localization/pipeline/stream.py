"""The samples of one moving frame: which are believed, and what is wrong with the others."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from itertools import repeat

from smc_localization.geometry.buffer import SECOND, Track
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.jumps import Bridge
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.timing import JUMP, SHORTEST_LEAP, STUCK, UNSTAMPED, StampGate

GAP = SECOND  # between samples further apart than this, nobody knows where the base was
_STILL = 0.1  # in position and quaternion together

_Sample = tuple[str, Transform, Message | None]  # the parent, the pose in it, and the twist


class Stream:
    """Fills a track. What it refuses is counted only once it is odometry's source."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.newest = track.stamps[-1] if track.stamps else 0
        self._gapless_since = self.newest
        self.first = track.samples[0][1] if track.samples else None  # outlasts its history
        self.bridge: Bridge | None = None  # if it is watched for jumps
        self.complaint = ""  # what is wrong with the samples since the last that was believed
        self.twist: Message | None = None  # of the newest sample
        self._gate: StampGate[_Sample] = StampGate()
        self._refused = 0  # the last stamp that was not new
        self._counters: Counter[str] = Counter()
        self._on_loop: Callable[[], None] = lambda: None

    def watch(self, dimension: int, since: int = 0) -> Bridge:
        """Look for jumps from a stamp on, unless that is being done."""
        if self.bridge is None:
            self.bridge = Bridge(dimension)
            for stamp, (_, pose) in zip(self.track.stamps, self.track.samples, strict=True):
                if stamp >= since:
                    self.bridge.add(stamp, pose)
        return self.bridge

    def report_to(self, counters: Counter[str], on_loop: Callable[[], None]) -> None:
        """Become the source, which tells when time has jumped back."""
        self._counters, self._on_loop = counters, on_loop
        if self.bridge and self.bridge.count:
            counters["odometry_jumps"] += self.bridge.count

    def add(self, stamp: int, parent: str, pose: Transform, twist: Message | None = None) -> None:
        """Take a sample, with a geometry_msgs/Twist if it has one."""
        if 0 < stamp - self.newest <= SHORTEST_LEAP and self._gate.held is None and self.first:
            self._append(stamp, parent, pose, twist)  # as usual
            return
        samples, stray = self._gate.admit(self.track.stamps, stamp, (parent, pose, twist))
        if stray:
            self._counters["stray_odometry"] += 1
        for its_stamp, sample in samples:
            self._extend(its_stamp, *sample)

    def is_steady(self, since: int) -> bool:
        """Say whether it has gone as usual from a stamp on, so that `add_usual` may follow."""
        is_alone = self.bridge is not None and not self.bridge.twin
        return is_alone and not self._gate.held and max(self.oldest, self._gapless_since) <= since

    def add_usual(
        self, stamps: list[int], parent: str, poses: list[Transform], twist: Message | None
    ) -> None:
        """Take samples that follow without a leap, in small steps. The track is not trimmed."""
        assert self.bridge
        self.bridge.add_small_steps(stamps, poses)
        self.track.stamps += stamps
        self.track.samples += zip(repeat(parent), poses)
        self.newest, self.complaint, self.twist = stamps[-1], "", twist

    def finish(self) -> None:
        """Believe a last sample that came after a short pause: no other will confirm it."""
        if (held := self._gate.held) and 0 < held[0] - self.newest <= JUMP:
            self._gate.held = None
            self._extend(held[0], *held[1])

    @property
    def oldest(self) -> int:
        """The stamp of the first sample that it still has."""
        return self.track.stamps[0]

    @property
    def may_have_looped(self) -> bool:
        """Whether the last sample had a stamp far back, which the next may confirm."""
        held = self._gate.held
        return held is not None and held[0] < self.newest

    def next_known(self, stamp: int) -> int:
        """Return `stamp`, or the end of the gap that it lies in. It must not be after the last."""
        stamps = self.track.stamps
        after = bisect_left(stamps, stamp)
        return stamps[after] if not after or stamps[after] - stamps[after - 1] > GAP else stamp

    def is_guesswork(self, stamp: int) -> bool:
        """Say whether a stamp lies in a long and unusual gap, in which the frame has moved."""
        if stamp >= self._gapless_since:
            return False
        stamps, samples = self.track.stamps, self.track.samples
        after = bisect_left(stamps, stamp)
        gap = stamps[after] - stamps[after - 1] if after and stamps[after] != stamp else 0
        if gap <= JUMP:
            return False
        is_usual = after > 1 and gap < 3 * (stamps[after - 1] - stamps[after - 2])
        return not is_usual and math.dist(samples[after - 1][1], samples[after][1]) > _STILL

    def _extend(self, stamp: int, parent: str, pose: Transform, twist: Message | None) -> None:
        stamps = self.track.stamps
        if not stamps or stamp > stamps[-1]:
            self.first = self.first or pose
            self._gapless_since = stamp
            self._append(stamp, parent, pose, twist)
        elif not stamp or stamp >= stamps[-1] - JUMP:
            # Not sorted in: that would change the past, for some orders of arrival and not others.
            self._refuse(stamp, stamps[-1])
        else:
            self.track.clear()
            self._gapless_since = stamp
            if self.bridge:
                self.bridge.restart()
            self._append(stamp, parent, pose, twist)
            self._counters["time_jumps" if len(stamps) > 1 else "stray_odometry"] += 1
            if len(stamps) > 1:
                self._on_loop()

    def _refuse(self, stamp: int, newest: int) -> None:
        if stamp < newest and self.bridge:
            self.bridge.doubt()
        self._counters["repeated_odometry" if stamp == newest else "backward_odometry"] += 1
        if not stamp:
            self.complaint = f"has stamps that are zero: {UNSTAMPED}"
        elif stamp == newest == self._refused:  # twice, so it is not just a duplicate
            self.complaint = f"has stamps that do not advance: {STUCK}"
        self._refused = stamp

    def _append(self, stamp: int, parent: str, pose: Transform, twist: Message | None) -> None:
        if bridge := self.bridge:
            if bridge.twin and bridge.is_twins(stamp, pose):
                self._counters["rival_odometry"] += 1
                return
            if bridge.add(stamp, pose, twist):
                self._counters["odometry_jumps"] += 1
        self.track.add(stamp, parent, pose)
        self.newest, self.complaint, self.twist = stamp, "", twist
