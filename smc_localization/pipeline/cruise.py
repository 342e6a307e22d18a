"""A replay's short cut: many messages at once, as far as nothing about them is unusual.

It stops before the first message that any rule could apply to, and leaves the pipeline as if it had
been given each of the others in turn. So its tests for what is usual must follow those rules.
"""

import math
from bisect import bisect_left
from collections.abc import Container, Sequence
from functools import cache
from itertools import pairwise, repeat, starmap
from operator import itemgetter
from struct import Struct
from typing import Any

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.geometry.buffer import HISTORY, SECOND
from smc_localization.geometry.sweeps import sweeps
from smc_localization.geometry.transform import Transform, packed
from smc_localization.models.moment import Moment
from smc_localization.pipeline.jumps import MOST_STEPS, SMALL
from smc_localization.pipeline.messages import (
    UNIT_SLACK,
    LinkFields,
    bare,
    link_in_odometry,
)
from smc_localization.pipeline.odometry import SPARE_BATCH, Odometry
from smc_localization.pipeline.roster import Roster
from smc_localization.pipeline.schedule import Schedule
from smc_localization.pipeline.timing import SHORTEST_LEAP
from smc_localization.pipeline.trail import ROW_PERIOD, Trail

# Topics and contents: `links_of` TF, a sensor's `Arrival`, and the other messages as they are.
Run = Sequence[tuple[str, Any]]
# A scan's place in a run, how many samples and other links precede it, and the last sample's place.
_Mark = tuple[int, int, int, int]
_SMALL_SQUARE = 0.99 * SMALL**2  # however it is rounded
# Faster than numpy's own ways. A link's frames take the place of one number, which is not read.
_PACK_LINK, _POSES = Struct("2d??7d").pack, Struct("7d").iter_unpack


class Cruise:
    """Takes scans and odometry, once both have been going well."""

    def __init__(
        self, sensors: Roster, odometry: Odometry, trail: Trail, schedule: Schedule
    ) -> None:
        self._sensors, self._odometry = sensors, odometry
        self._trail, self._schedule = trail, schedule

    def take(self, run: Run, tf_topics: Container[str], odom_topics: Container[str]) -> int:
        """Add and schedule the first messages of a run, and say how many."""
        odometry, trail = self._odometry, self._trail
        seam = odometry.steady_seam(trail.stamp)
        if not seam or not trail.has_begun or trail.initial_poses:
            return 0
        now, mounts = odometry.newest, odometry.motion.fixed_mounts
        if not all(sensor.is_steady(now, mounts) for sensor in self._sensors):
            return 0
        marks, links, bystanders = self._sorted_out(run, tf_topics, odom_topics)
        known = odometry.stream.track.since(trail.stamp)
        stamps, poses = _continued(known, links)
        nows = stamps[len(known[0]) - 1 :].tolist()
        if not (last := self._queue_scans(run, marks, nows)):
            return 0
        place, count, others, last_sample = last
        if count:
            twist = run[last_sample][1].twist.twist if odometry.source == "topic" else None
            first = self._first_needed(nows[1 : count + 1])
            new = poses[len(known[0]) :][first:count]
            odometry.add_samples(nows[1 + first : count + 1], _transforms(new), twist)
        for link in bystanders[:others]:
            odometry.add_transform(*odometry.checked(link), static=False)
        for topic, body in run[max(last_sample + 1, 0) : place]:  # spare, in case TF stops
            if topic in odom_topics:
                odometry.add_message(body)
        self._settle(stamps, poses, seam)
        odometry.stream.track.trim()
        self._schedule.advance(final=False)
        return place + 1

    def _sorted_out(
        self, run: Run, tf_topics: Container[str], odom_topics: Container[str]
    ) -> tuple[list[_Mark], list[LinkFields], list[LinkFields]]:
        """Return the scans, odometry's samples and TF's other links, up to anything else."""
        odometry, names = self._odometry, {sensor.name for sensor in self._sensors}
        found = marks, samples, bystanders = list[_Mark](), list[LinkFields](), list[LinkFields]()
        is_in_tf, last_sample = odometry.source == "tf", -1 - odometry.spare_count
        is_own = cache(lambda parent, child: (bare(parent), bare(child)) == odometry.frames)
        for place, (topic, body) in enumerate(run):
            if topic in tf_topics:
                for link in body:
                    if is_in_tf and is_own(link[2], link[3]):
                        samples.append(link)
                        last_sample = place
                    elif odometry.is_bystander(bare(link[2]), bare(link[3])):
                        bystanders.append(link)
                    else:
                        return found
            elif topic in odom_topics and not is_in_tf:
                if not is_own((link := link_in_odometry(body))[2], link[3]):
                    break
                samples.append(link)
                last_sample = place
            elif topic in odom_topics:
                if place - last_sample >= SPARE_BATCH:
                    break
            elif bare(topic) in names:
                marks.append((place, len(samples), len(bystanders), last_sample))
            else:
                break
        return found

    def _queue_scans(self, run: Run, marks: list[_Mark], nows: list[int]) -> _Mark | None:
        """Queue them while they are punctual, and return the last.

        nows: odometry's newest stamp after each number of samples, as far as those are usual.
        """
        last, sensors = None, list(self._sensors)
        for mark in marks:
            place, count, _, _ = mark
            if count >= len(nows):
                break
            now, (sensor, reading) = nows[count], run[place][1]
            for each in sensors:
                if each.silent(now):
                    return last
            if not (sensor and sensor.is_punctual(reading, now)):
                break
            sensor.enqueue(reading, now)
            last = mark
        return last

    def _first_needed(self, stamps: list[int]) -> int:
        """Return the first of some new samples that is kept, or that a row between scans needs."""
        scans = sorted([each.stamp for sensor in self._sensors for each in sensor.queue])
        rows = pairwise([self._trail.stamp, *scans, stamps[-1]])
        gap = next((before for before, after in rows if after - before > ROW_PERIOD), stamps[-1])
        needed = bisect_left(stamps, min(gap, stamps[-1] - HISTORY - SECOND))
        return max(min(needed, len(stamps) - MOST_STEPS) - 1, 0)

    def _settle(self, stamps: Ints, poses: Floats, seam: Transform) -> None:
        """Put the scans on the trail, but for the last few, which may have to wait."""
        now, mounts = self._odometry.newest, self._odometry.motion.fixed_mounts
        due = [(each.stamp, each, sensor) for sensor in self._sensors for each in sensor.queue]
        due.sort(key=itemgetter(0))
        durations = [each.duration for _, each, _ in due]
        latest = now - max(durations)
        while due and (due[-1][0] > latest or self._sensors.more_may_come(due[-1][0], now)):
            due.pop()
        del durations[len(due) :]
        awaited = list(map(cache(self._schedule.awaited), durations))
        times = np.array([[each[0] for each in due], awaited, durations], np.int64)
        starts, steps = sweeps(stamps, poses, seam, times)
        for (_, reading, sensor), pose, step in zip(
            due, _transforms(starts), _transforms(steps), strict=True
        ):
            sensor.use(mount := mounts[reading.frame])
            moment = packed(Moment, (mount, pose, step, reading.duration / SECOND, sensor.name))
            self._trail.add_turn(sensor, reading, moment, False)


def _continued(
    known: tuple[list[int], list[Transform]], links: list[LinkFields]
) -> tuple[Ints, Floats]:
    """Return a track's stamps and (N, 7) poses, with further samples up to an unusual one."""
    table = np.frombuffer(b"".join(starmap(_PACK_LINK, links))).reshape(-1, 10)
    seconds, nanoseconds = table[:, :2].astype(np.int64).T
    norms = np.fromiter(map(math.hypot, *table[:, 6:].T.tolist()), float)
    stamps, last = np.append(known[0], seconds * SECOND + nanoseconds), len(known[0]) - 1
    poses = np.concatenate([known[1], table[:, 3:]])
    with np.errstate(all="ignore"):
        poses[last + 1 :, 3:] /= norms[:, None]
        periods, steps = stamps[last + 1 :] - stamps[last:-1], poses[last + 1 :] - poses[last:-1]
        is_odd = (periods <= 0) | (periods > SHORTEST_LEAP) | (abs(norms - 1) >= UNIT_SLACK)
        is_odd |= ~(np.einsum("ij,ij->i", steps, steps) < _SMALL_SQUARE)
    end = last + 1 + int(is_odd.argmax() if is_odd.any() else len(links))
    return stamps[:end], poses[:end]


def _transforms(poses: Floats) -> list[Transform]:
    return list(map(packed, repeat(Transform), _POSES(poses)))
