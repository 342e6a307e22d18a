"""The short cut of a replay, against the same messages given one by one."""

import math
import random

import pytest
from pipeline.events import (
    by_time,
    delayed,
    driven,
    every,
    feed,
    new_pipeline,
    ns,
    odom,
    posed,
    scan,
    static,
    tf,
)

from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.pipeline.messages import links_of

END, ASIDE = 16_000, Transform.planar(3.0, -1.0, 0.5)
WHEEL, LASER = ("base_link", "wheel"), ("base_link", "laser")


def surprise(chance, events):
    """Return the events with one unusual thing among them."""
    start = chance.randrange(1000, END)
    stop, shift = start + chance.choice([60, 400, 1500, 7000]), chance.choice([300, 900, 30_000])
    topics = chance.choice([["scan"], ["rear"], ["/tf"], ["/tf", "odom"], ["scan", "/tf", "odom"]])
    hit = [e for e in events if start <= e[0] < stop and e[1] in topics]
    rest = [e for e in events if not (start <= e[0] < stop and e[1] in topics)]

    def remade(by=0, pose=None, **changes):
        for ms, topic, _ in hit:
            if topic in ("scan", "rear"):
                yield ms, *scan(ms + by, topic, **changes)[1:]
            else:
                make = tf if topic == "/tf" else odom
                yield ms, *make(ms + by, pose and pose @ driven(ms))[1:]

    choices = [
        [],
        [(ms + shift, *others) for ms, *others in hit],
        [*remade(shift)],
        [*remade(-shift)],
        [*remade(pose=ASIDE, mark=0.0)],
        [*remade(pose=Transform(0.05))],
        [*remade(pose=Transform(qw=1.02), sweep=-0.08)],
        [*remade(pose=Transform(math.nan), sweep=0.3)],
        [*hit, *remade(3, ASIDE, sweep=0.0)],
        [*hit, *hit],
        [*hit, *every(50, tf, start, stop, frames=("other", "base_link"))],
        [*hit, *every(50, odom, start, stop, frames=("odom", "other"))],
        [*hit, *every(50, tf, start, stop, frames=("map", "odom"))],
        [*remade(frame="wheel")],
        [*remade(angle_increment=0.0)],
        [*hit, static(pose=ASIDE, ms=start)],
        [*hit, *every(700, tf, start, stop, pose=ASIDE, frames=LASER)],
        [*hit, (start, *tf(start - 200, ASIDE, ("laser", "tag36h11:1"))[1:])],
        [
            *hit,
            (
                start,
                "initialpose",
                posed(chance.choice([0, ns(start - 900), ns(start - 10_400)]), "map", ASIDE),
            ),
        ],
    ]
    return by_time(rest, chance.choice(choices))


def course(seed):
    """Return a drive's events, as they arrive, and the parameters for it."""
    chance = random.Random(seed)
    topics = ["scan", "rear"][: chance.choice([1, 1, 2])]
    period, tf_from = chance.choice([25, 100, 170]), chance.choice([0, 0, 3025, 2 * END])
    shift = chance.choice([IDENTITY, ASIDE])
    events = by_time(
        [static()],
        [tf(ms, shift @ driven(ms)) for ms in range(tf_from, END, 50)],
        every(chance.choice([10, 50]), odom, end=END),
        every(chance.choice([50, 900]), tf, end=END, frames=WHEEL),
        *(every(period + 30 * k, scan, 7, END, topic=t, sweep=0.08) for k, t in enumerate(topics)),
    )
    for _ in range(chance.randrange(1, 4)):
        events = surprise(chance, events)
    events = [event for event in events if event[1] != "rear" or "rear" in topics]
    return delayed(events, seed, chance.choice([0, 40, 700])), {"scan_topics": " ".join(topics)}


def state(pipeline, rows):
    odometry, stream = pipeline.odometry, pipeline.odometry.stream
    return (
        rows,
        pipeline.estimator.updates,
        (+pipeline.counters, pipeline.faults(), pipeline.warnings(), pipeline.details()),
        (stream.track.stamps, stream.track.samples, odometry.spare_count, pipeline.correction),
        stream.bridge and vars(stream.bridge),
        odometry.source and odometry.twist(),
    )


def content(pipeline, topic, message):
    if topic in pipeline.parameters.scan_topics.split():
        return topic, pipeline.read_message(topic, message)
    return topic, links_of(message) if topic == "/tf" else message


def share_cruised(seed):
    (events, values), chance = course(seed), random.Random(seed)
    quick, plain = new_pipeline(**values), new_pipeline(**values)
    place = cruised = 0
    while run := events[place : place + chance.choice([5, 40, 200])]:
        taken = quick.cruise.take([content(quick, *event[1:]) for event in run], ["/tf"], ["odom"])
        ours, theirs = quick.release() if taken else feed(quick, run[:5]), []
        for event in run[: taken or 5]:
            theirs += feed(plain, [event])
            assert not (taken and plain.faults()), seed
        assert state(quick, ours) == state(plain, theirs), seed
        place, cruised = place + (taken or 5), cruised + taken
    assert state(quick, quick.finish()) == state(plain, plain.finish()), seed
    return cruised / len(events)


@pytest.mark.parametrize("first", range(0, 160, 40))
def test_cruising_changes_nothing(first):
    assert sum(map(share_cruised, range(first, first + 40))) > 0.4 * 40


@pytest.mark.parametrize("odometry_period", [10, 60])
@pytest.mark.parametrize("lost_at", [0, 3000, 20_000, 45_000])
def test_a_cruise_far_longer_than_odometrys_history_changes_nothing(odometry_period, lost_at):
    scans = [e for e in every(50, scan, 7, 50_000, sweep=0.04) if not 0 < e[0] - lost_at < 110]
    events = by_time([static()], every(odometry_period, tf, end=50_000), scans)
    start, run = events[:100], events[100:]
    quick, plain = new_pipeline(), new_pipeline()
    assert feed(quick, start) == feed(plain, start)
    taken = quick.cruise.take([content(quick, *event[1:]) for event in run], ["/tf"], [])
    assert taken > 0.99 * len(run)
    assert state(quick, quick.release()) == state(plain, feed(plain, run[:taken]))
