import json
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import unavailable

from smc_localization.geometry.buffer import (
    HISTORY,
    SECOND,
    NotConnectedError,
    NotYetError,
    TooEarlyError,
    TransformBuffer,
    TransformError,
)
from smc_localization.geometry.transform import IDENTITY, Transform

START = 1000 * SECOND  # tf2 interpolates in float seconds, which blur a Unix time
TICK = SECOND // 10
DEBIAN_PYTHON = "/usr/bin/python3"


def ask_tf2(cases):
    def run(*arguments, **options):
        # An empty environment keeps a sourced ROS 2 from hiding Debian's packages.
        command = [DEBIAN_PYTHON, *arguments]
        return subprocess.run(command, env={}, capture_output=True, check=False, **options)

    if not Path(DEBIAN_PYTHON).exists() or run("-c", "import tf2_py, geometry_msgs").returncode:
        unavailable("needs Debian's python3-tf2 and python3-geometry-msgs")
    result = run(Path(__file__).with_name("tf2_oracle.py"), input=json.dumps(cases), text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def random_case(rng, changing_parents):
    """Return a forest's samples, shuffled and with repeated stamps, and lookups in it."""
    frames, samples = [f"frame{k}" for k in range(7)], []
    for k in range(1, len(frames)):
        parent, static = frames[rng.integers(k)], bool(rng.random() < 0.4)
        for _ in range(rng.choice([0, 1, 8, 30], p=[0.08, 0.04, 0.3, 0.58])):
            if changing_parents and rng.random() < 0.1:
                parent = frames[rng.integers(k)]
            turn = rng.normal(size=4)
            pose = *rng.normal(size=3), *turn / np.linalg.norm(turn)
            samples.append((parent, frames[k], START + int(rng.integers(90)) * TICK, pose, static))
    stamps = rng.integers(-5, 95, 60) * TICK + rng.choice([0, 0, 1, -1, TICK // 3], 60)
    lookups = [(*rng.choice(frames, 2).tolist(), START + int(stamp)) for stamp in stamps]
    return [samples[k] for k in rng.permutation(len(samples))], lookups


def filled(samples):
    buffer = TransformBuffer()
    for parent, child, stamp, pose, static in samples:
        buffer.add(parent, child, stamp, Transform(*pose), static)
    return buffer


def outcome(buffer, *lookup):
    try:
        return buffer.lookup(*lookup)
    except TransformError as error:
        return type(error)


def errors_like(message, buffer, target, source, stamp):
    """Return the errors of ours that stand for one of tf2's."""
    if not message.startswith("Extrapolation"):
        return [NotConnectedError]
    # Where a lookup fails for two reasons, tf2 names the first that it meets.
    try:
        first, last = buffer.span(target, source) or (stamp, stamp)
    except NotConnectedError:
        return [NotConnectedError]
    if last < stamp < first or "only time" in message:
        return [TooEarlyError, NotYetError]
    return [TooEarlyError if "into the past" in message else NotYetError]


@pytest.mark.parametrize("changing_parents", [False, True])
def test_lookups_agree_with_tf2(changing_parents):
    rng = np.random.default_rng(0)
    cases = [random_case(rng, changing_parents) for _ in range(150)]
    kinds = Counter()
    for (samples, lookups), answers in zip(cases, ask_tf2(cases), strict=True):
        buffer = filled(samples)
        for lookup, theirs in zip(lookups, answers, strict=True):
            ours = outcome(buffer, *lookup)
            if not isinstance(theirs, str):
                assert isinstance(ours, Transform), lookup
                assert ours[:3] == pytest.approx(theirs[:3], abs=1e-9)
                assert abs(np.dot(ours[3:], theirs[3:])) == pytest.approx(1, abs=1e-12)
                kinds[Transform] += 1
            else:
                assert ours in errors_like(theirs, buffer, *lookup), theirs
                kinds[ours] += 1
    assert len(kinds) == 4
    assert min(kinds.values()) > 500


def moving(buffer, *seconds):
    return [
        buffer.add("odom", "base", round(t * SECOND), Transform(t), static=False) for t in seconds
    ]


def test_repeated_and_stale_stamps_are_refused():
    assert moving(TransformBuffer(), 20, 20, 15, 15, 9) == [True, False, True, False, False]


def test_history_is_bounded():
    buffer = TransformBuffer()
    moving(buffer, *np.arange(1000) / 10)
    first, last = buffer.span("odom", "base")
    assert HISTORY <= last - first <= HISTORY + 2 * SECOND
    assert outcome(buffer, "odom", "base", first - 1) is TooEarlyError


def test_a_gap_longer_than_the_history_is_interpolated():
    buffer = TransformBuffer()
    moving(buffer, 1, 2, 60)
    assert buffer.lookup("odom", "base", 30 * SECOND).x == pytest.approx(30)


def test_unix_stamps_keep_their_nanoseconds():
    buffer, now = TransformBuffer(), 1_700_000_000 * SECOND
    buffer.add("odom", "base", now, Transform(0.0), static=False)
    buffer.add("odom", "base", now + 4, Transform(1.0), static=False)
    assert buffer.lookup("odom", "base", now + 1).x == 0.25


def test_span_is_exactly_what_lookup_serves():
    rng = np.random.default_rng(1)
    for _ in range(30):
        samples, lookups = random_case(rng, changing_parents=False)
        buffer = filled(samples)
        for target, source, stamp in lookups:
            found = outcome(buffer, target, source, stamp)
            if found is NotConnectedError:
                with pytest.raises(NotConnectedError):
                    buffer.span(target, source)
            else:
                first, last = buffer.span(target, source) or (stamp, stamp)
                assert isinstance(found, Transform) == (first <= stamp <= last)


def test_cycles_and_nameless_frames_do_no_harm():
    buffer = TransformBuffer()
    links = [("a", "b"), ("b", "c"), ("c", "a"), ("a", "a"), ("", "a"), ("a", "")]
    taken = [buffer.add(*link, 0, IDENTITY, static=True) for link in links]
    assert taken == [True] * 3 + [False] * 3
    assert outcome(buffer, "a", "elsewhere", 0) is NotConnectedError
    assert outcome(buffer, "a", "c", 0) == IDENTITY
