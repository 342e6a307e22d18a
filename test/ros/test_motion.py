"""Awkward motion over DDS, at coordinates of UTM size. pipeline/test_motion.py has each alone."""

import math
from dataclasses import replace
from itertools import accumulate, cycle, islice
from operator import matmul

import numpy as np
import pytest
from ros.heard import pose_of

from benchmarks.probe import node_command
from benchmarks.rides import JOBS, hall_map, pipeline_for, reckoned, ride, ride_messages, sweeps
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.grid_file import write_grid

FAR, AHEAD = Transform(612_352.0, 5_412_352.0), Transform(0.15)
RUN_UP, TURNS = [AHEAD] * 20, [Transform.planar(0, 0, math.tau / 25)] * 250
PARKED = 1125  # scans, 1.6 s apart


@pytest.mark.parametrize("job", JOBS)
def test_turning_parking_spinning_and_a_reset(probe, job):
    values = {"autostart": True, "initial_pose": f"'{FAR.x} {FAR.y} 0'"}
    if job == "localizer":
        grid = hall_map()
        corner = FAR @ Transform.planar(*grid.origin)
        write_grid(probe.folder / "hall.yaml", replace(grid, origin=(*corner[:2], corner.yaw)))
        values["map"] = "hall.yaml"
    probe.start([*node_command(job, **values), "-r", "amcl_pose:=pose"])
    probe.connect()

    now = 10**12

    def places(odometry, scans, period=0.2):
        nonlocal now
        heard = len(probe.poses)
        probe.deliver(ride_messages(odometry, scans, period, now))
        now += round(len(scans) * period * 1e9)
        return np.array([pose_of(message)[:2] for message in probe.poses[heard:]]) - FAR[:2]

    truth = list(accumulate(RUN_UP + TURNS, matmul, initial=IDENTITY))
    odometry, scans = list(reckoned(RUN_UP + TURNS)), sweeps(truth)
    turning = places([FAR @ pose for pose in odometry], scans)
    near = [row.pose[:2] for row in ride(pipeline_for(job), odometry[:21], scans)]
    assert np.abs(turning[:21] - near).max() < 0.005
    assert np.hypot(*(turning[20:] - turning[20]).T).max() < 0.1

    here, last, still = truth[-1], FAR @ odometry[-1], sweeps(truth[-1:] * 200, seed=1)
    jitter = np.random.default_rng(0).normal(0.0, 0.004, (PARKED, 3))
    jittering = [last @ Transform.planar(*offset) for offset in jitter]
    places([last] * 2, still[:2], 0.55)  # a stamp that leaps waits for the next to confirm it
    parked = places(jittering, list(islice(cycle(still), PARKED)), 1.6)
    assert len(parked) == PARKED
    assert np.hypot(*(parked - parked[0]).T).max() < 0.05

    onwards = list(accumulate(RUN_UP * 2, matmul, initial=here))
    spun = [last @ pose for pose in reckoned([AHEAD] * 50)]
    mended = places(spun, still[:30] + sweeps(onwards[:21]))
    assert math.dist(mended[-1], onwards[20][:2]) < 0.1
    after_reset = places(reckoned(RUN_UP[1:], 1), sweeps(onwards[21:]))
    assert math.dist(after_reset[-1], onwards[-1][:2]) < 0.1
    probe.until(lambda: probe.status == "tracking")
