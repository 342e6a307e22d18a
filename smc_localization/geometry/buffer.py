"""The transform buffer, with tf2's rules. Stamps are whole nanoseconds."""

from bisect import bisect_left
from collections.abc import Iterator

from smc_localization.geometry.transform import IDENTITY, Transform

SECOND = 1_000_000_000
HISTORY = 10 * SECOND


class TransformError(Exception):
    """A lookup failed."""


class NotConnectedError(TransformError):
    """No chain of transforms joins the two frames."""


class TooEarlyError(TransformError):
    """The stamp lies before the oldest sample: waiting cannot help."""


class NotYetError(TransformError):
    """The stamp lies after the newest sample."""


class Track:
    """The recent poses of one child frame. A static one holds at all times."""

    def __init__(self, static: bool) -> None:
        self.static = static
        self.clear()

    def clear(self) -> None:
        """Drop the samples, so that the next may have any stamp. It must follow at once."""
        self.stamps: list[int] = []
        self.samples: list[tuple[str, Transform]] = []
        self._next_trim = 0

    def add(self, stamp: int, parent: str, pose: Transform) -> bool:
        """Insert a sample. A repeated stamp, or one older than the history, is refused."""
        stamps = self.stamps
        if self.static or not stamps:
            self.stamps, self.samples = [stamp], [(parent, pose)]
        elif stamp > stamps[-1]:
            stamps.append(stamp)
            self.samples.append((parent, pose))
            if stamp >= self._next_trim:
                self.trim()
        else:
            place = bisect_left(stamps, stamp)
            if stamps[place] == stamp or stamp < stamps[-1] - HISTORY:
                return False
            stamps.insert(place, stamp)
            self.samples.insert(place, (parent, pose))
        return True

    def trim(self) -> None:
        """Drop what is older than the history, in whole seconds: how often does not matter."""
        second = self.stamps[-1] // SECOND * SECOND
        # One older sample stays, so that a stamp within a long gap is still bracketed.
        stale = max(bisect_left(self.stamps, second - HISTORY) - 1, 0)
        del self.stamps[:stale], self.samples[:stale]
        self._next_trim = second + SECOND

    def since(self, stamp: int) -> tuple[list[int], list[Transform]]:
        """Return the stamps and poses that `at` needs from a stamp on."""
        first = max(bisect_left(self.stamps, stamp) - 1, 0)
        return self.stamps[first:], [pose for _, pose in self.samples[first:]]

    def at(self, stamp: int | None) -> tuple[str, Transform]:
        """Return the parent and the pose in it, interpolated; for None, the newest."""
        if self.static or stamp is None:
            return self.samples[-1]
        stamps = self.stamps
        if not stamps[0] <= stamp <= stamps[-1]:
            raise NotYetError if stamp > stamps[-1] else TooEarlyError
        after = bisect_left(stamps, stamp)
        if stamps[after] == stamp:
            return self.samples[after]
        (parent, pose), (next_parent, next_pose) = self.samples[after - 1], self.samples[after]
        if parent != next_parent:
            return parent, pose
        share = (stamp - stamps[after - 1]) / (stamps[after] - stamps[after - 1])
        return parent, pose.towards(next_pose, share)


class TransformBuffer:
    """A forest of frames whose poses change over time."""

    def __init__(self) -> None:
        self._tracks: dict[str, Track] = {}

    def add(self, parent: str, child: str, stamp: int, pose: Transform, static: bool) -> bool:
        """Insert the pose of `child` in `parent`, and say whether it was taken."""
        if not parent or not child or parent == child:
            return False
        track = self._tracks.get(child)
        if track is None or track.static != static:
            track = self._tracks[child] = Track(static)
        return track.add(stamp, parent, pose)

    def remove(self, child: str) -> None:
        """Forget a frame's poses, and so its parent."""
        self._tracks.pop(child, None)

    def track(self, child: str) -> Track | None:
        """Return the poses of a frame in its parent, if it has one."""
        return self._tracks.get(child)

    def ancestors(self, frame: str) -> list[str]:
        """Return the frame's parent, grandparent and so on, as of the newest samples."""
        return [track.at(None)[0] for _, track in self._upwards(frame)]

    def span(self, target: str, source: str) -> tuple[int, int] | None:
        """Return the first and last stamp that `lookup` serves, or None if it serves all."""
        stamps = [
            track.stamps
            for branch in self._branches(target, source)
            for track in branch
            if not track.static
        ]
        return (max(s[0] for s in stamps), min(s[-1] for s in stamps)) if stamps else None

    def lookup(self, target: str, source: str, stamp: int) -> Transform:
        """Return the pose of `source` in `target`. Nothing is extrapolated."""
        source_poses, source_error = self._poses_upwards(source, stamp, (target,))
        if target in source_poses:
            return source_poses[target]
        target_poses, target_error = self._poses_upwards(target, stamp, tuple(source_poses))
        for frame, pose in target_poses.items():
            if frame in source_poses:
                return pose.inverse() @ source_poses[frame]
        self._branches(target, source)
        raise source_error or target_error or NotConnectedError

    def _poses_upwards(
        self, frame: str, stamp: int, goals: tuple[str, ...]
    ) -> tuple[dict[str, Transform], TransformError | None]:
        """Return the frame's pose in each ancestor up to a goal, and what stopped the climb."""
        pose = IDENTITY
        poses = {frame: pose}
        while frame not in goals and frame in self._tracks:
            try:
                frame, step = self._tracks[frame].at(stamp)
            except TransformError as error:
                return poses, error
            if frame in poses:
                break
            pose = poses[frame] = step if pose is IDENTITY else step @ pose
        return poses, None

    def _upwards(self, frame: str) -> Iterator[tuple[str, Track]]:
        seen = set()
        while frame in self._tracks and frame not in seen:  # a publisher can close a cycle
            seen.add(frame)
            yield frame, self._tracks[frame]
            frame = self._tracks[frame].at(None)[0]

    def _branches(self, target: str, source: str) -> tuple[list[Track], list[Track]]:
        """Return the tracks from each of two frames up to their nearest common ancestor."""
        first, second = [target, *self.ancestors(target)], [source, *self.ancestors(source)]
        for depth, frame in enumerate(first):
            if frame in second:
                return (
                    [self._tracks[child] for child in first[:depth]],
                    [self._tracks[child] for child in second[: second.index(frame)]],
                )
        raise NotConnectedError
