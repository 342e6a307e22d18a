"""A replay lets readings pile up before it schedules them. Nothing that it gives may change."""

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

from smc_localization.geometry.transform import Transform

END, ASIDE = 9000, Transform.planar(3.0, -1.0, 0.5)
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
        [*remade(frame="wheel")],
        [*remade(angle_increment=0.0)],
        [*hit, static(pose=ASIDE, ms=start)],
        [*hit, *every(700, tf, start, stop, pose=ASIDE, frames=LASER)],
        [*hit, (start, *tf(start - 200, ASIDE, ("laser", "tag36h11:1"))[1:])],
        [*hit, (start, "initialpose", posed(chance.choice([0, ns(start - 900)]), "map", ASIDE))],
    ]
    return by_time(rest, chance.choice(choices))


def course(seed, lags, tf_from=0):
    """Return all that a pipeline has said, and at how many messages rows came."""
    chance = random.Random(seed)
    topics = ["scan", "rear"][: chance.choice([1, 1, 2])]
    events = by_time(
        [static()],
        every(50, tf, tf_from, END),
        every(50, odom, end=END),
        every(chance.choice([50, 900]), tf, end=END, frames=WHEEL),
        *(every(100 + 30 * k, scan, 7, END, topic=t, sweep=0.08) for k, t in enumerate(topics)),
    )
    for _ in range(chance.randrange(1, 4)):
        events = surprise(chance, events)
    pipeline = new_pipeline(scan_topics=" ".join(topics))
    if lags:
        pipeline.let_lag()
    batches, faults = [], []
    for event in delayed(events, seed, chance.choice([0, 40, 700])):
        if event[1] != "rear" or "rear" in topics:
            batches.append(feed(pipeline, [event]))
            faults.append(pipeline.faults())
    rows = [row for batch in (*batches, pipeline.finish()) for row in batch]
    said = rows, pipeline.estimator.updates, pipeline.counters, faults, pipeline.details()
    return said, sum(map(bool, batches))


@pytest.mark.parametrize(
    ("first", "tf_from"), [(0, 0), (30, 0), (60, 0), (90, 0), (120, 6000), (150, 2 * END)]
)
def test_lagging_changes_nothing_but_when_rows_come(first, tf_from):
    saved = 0
    for seed in range(first, first + 30):
        (lagging, few), (eager, many) = (course(seed, lags, tf_from) for lags in (True, False))
        assert lagging == eager, seed
        saved += 1 - few / many
    assert saved > 0.4 * 30
