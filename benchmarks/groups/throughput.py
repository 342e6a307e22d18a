"""The time for a particle and an observation on one thread, beside the C++ peer's."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from benchmarks import fields, peer
from benchmarks.fields import Frame
from benchmarks.figure import Figure, Target
from benchmarks.harness import feed, settings
from smc_localization.base.arrays import Ints
from smc_localization.cli.console import tell
from smc_localization.estimators.fastslam.filter import FastSlam

_PARTICLES = (100, 1000)
_IN_VIEW = 8
_LENGTH, _GAP = 200.0, 5.0  # metres: the avenue, and from one landmark to the next
_REPEATS = 3
_SENSES = fields.Senses(24.0, _IN_VIEW, peer.RANGE_SIGMA, peer.BEARING_SIGMA)


def measure(seeds: int | None) -> Iterator[Figure]:
    """Give both filters the same frames, in turn, and take the quickest run of each."""
    frames, ids = avenue()
    text = peer.frames_text(frames, ids, _SENSES.period)
    if not peer.driver():
        tell(f"The C++ peer is not run, because {peer.VARIABLE} does not name its driver.")
    for particles in _PARTICLES:
        ours, theirs = [], []
        for _ in range(_REPEATS):
            ours.append(feed(FastSlam(settings(particles=particles, threads=1)), frames))
            if peer.driver():
                theirs.append(peer.seconds_without_resampling(text, particles))
        name, each = f"{particles:,} particles", 1e9 / particles / ids.size
        peers, gain = (min(theirs) * each, min(theirs) / min(ours)) if theirs else (None, None)
        yield Figure(f"{name}, time per particle and observation", min(ours) * each, "ns")
        yield Figure(f"{name}, the C++ peer without its resampling", peers, "ns")
        yield Figure(f"{name}, faster than the peer", gain, "×", Target(10), Target(30))


def avenue() -> tuple[list[Frame], Ints]:
    """Return a drive between two uneven rows of landmarks, and the ids of what each frame sees."""
    route, random = fields.line(_LENGTH), np.random.default_rng(0)
    along = np.arange(-_SENSES.reach, _LENGTH + _SENSES.reach, _GAP)
    along += random.uniform(-1.0, 1.0, len(along))
    aside = random.uniform(4.0, 8.0, len(along)) * (-1) ** np.arange(len(along))
    landmarks = np.column_stack([along, aside])
    ids = cKDTree(landmarks).query(route[:, :2], _IN_VIEW)[1]  # nearest first, as in a frame
    return fields.drive(route, landmarks, _SENSES, seed=0), ids
