"""Calibrate on the first half of a recording, and score on the second."""

import time
from collections.abc import Iterator
from itertools import pairwise, takewhile

import numpy as np

from benchmarks import lidar_logs
from benchmarks.calibrations import of_messages
from benchmarks.figure import Figure, Target
from benchmarks.recordings import Case, load
from benchmarks.recordings.case import recordings_folder
from benchmarks.recordings.mrclam import ROBOTS
from benchmarks.replays import score_messages
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.motion import MotionParameters, integrate, motion_model, motion_type
from smc_localization.offline.evaluation import Pairs, relative_errors
from smc_localization.offline.findings import learnt_values
from smc_localization.offline.recording import open_recording
from smc_localization.offline.replay import recorded_messages
from smc_localization.offline.topics import find_topics, topics_of
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import read_tum
from smc_localization.pipeline.fastslam import FastSlamSettings
from smc_localization.pipeline.localizer import LocalizerSettings
from smc_localization.pipeline.messages import stamp_of

_STRETCH = 5.0  # metres over which drift is measured


def measure(seeds: int | None) -> Iterator[Figure]:
    """Filter errors are means over seeds, and MRCLAM's figures means over its robots."""
    seeds = seeds or 2
    results = {name: lidar_log(name, seeds) for name in lidar_logs.LOGS}
    results["MRCLAM 6"] = np.mean([mrclam(robot, seeds) for robot in ROBOTS], axis=0)
    for name, (seconds, error, drift, new_error, new_drift) in results.items():
        asked = name == "intel"
        yield Figure(f"{name}, CPU time to calibrate", seconds, "s", Target(most=120))
        yield Figure(f"{name}, filter error with the defaults", error, "m")
        targets = (Target(most=100), Target(most=80)) if asked else ()
        yield Figure(f"{name}, calibrated, of that", 100 * new_error / error, "%", *targets)
        yield Figure(f"{name}, drift over {_STRETCH:g} m as recorded", drift, "m")
        yield Figure(f"{name}, calibrated, of that", 100 * new_drift / drift, "%", Target(most=100))


def lidar_log(name: str, seeds: int) -> list[float]:
    """Return the calibration's seconds, then error and drift without it and with it."""
    log, folder = lidar_logs.load_log(name), recordings_folder() / name
    half, started = len(log.frames) // 2, time.process_time()
    middle = log.frames[half].stamp
    with open_recording(folder / f"{name}.clf.bz2") as recording:
        topics = find_topics(recording, LocalizerSettings(), {})
        first = takewhile(
            lambda message: message[0] != "scan" or stamp_of(message[1]) < middle,
            recorded_messages(recording, topics),
        )
        calibration = of_messages(first, topics, {"map": str(folder / "map.yaml")})
    row = [time.process_time() - started]

    before = lidar_logs.follow(lidar_logs.started(log.grid, log.start), log.frames[: half + 1])
    later, frames = log.scored >= half, log.frames[half:]
    second = log._replace(scored=log.scored[later] - half, reference=log.reference[later])
    start, truth = (
        Transform.planar(*before.poses[-1]),
        read_tum(folder / "reference.tum").rows(later),
    )
    odometry = Trajectory.of(
        [frame.stamp for frame in frames], [frame.odometry for frame in frames]
    )
    for values in ({}, learnt_values(calibration, LocalizerSettings())):
        localizers = (lidar_logs.started(log.grid, start, seed=k, **values) for k in range(seeds))
        errors = [
            lidar_logs.rms_error(second, lidar_logs.follow(each, frames)) for each in localizers
        ]
        row += np.mean(errors), _drift(dead_reckoning(odometry, values).rows(second.scored), truth)
    return row


def mrclam(robot: int, seeds: int) -> list[float]:
    """Return the same for one robot, which makes a new map of the second half."""
    case = load(f"mrclam_{robot}", 0)
    mount, *rest = case.messages
    first, second = ([mount, *part] for part in (rest[: len(rest) // 2], rest[len(rest) // 2 :]))
    topics, started = topics_of(case.messages), time.process_time()
    calibration = of_messages(((m.topic, m.body) for m in first), topics, {})
    row, case = [time.process_time() - started], Case(second, case.truth, case.preset)
    odometry, messages = case.odometry(), [(m.topic, m.body) for m in second]
    stamps = odometry.stamps[::10]
    stamps = stamps[stamps < case.truth.stamps[-1]]
    for values in ({}, learnt_values(calibration, FastSlamSettings())):
        scores = [
            score_messages(case, topics, messages, values | {"seed": k}) for k in range(seeds)
        ]
        drift = _drift(dead_reckoning(odometry, values).at(stamps), case.truth.at(stamps))
        row += np.mean([score.online for score in scores]), drift
    return row


def dead_reckoning(odometry: Trajectory, values: dict[str, float]) -> Trajectory:
    """Return odometry as the motion model corrects it."""
    known = {name: values[name] for name in values.keys() & MotionParameters.declarations()}
    model, motion = motion_model(MotionParameters(**known)), np.zeros(1, motion_type(2))
    poses = [IDENTITY]
    for pair in pairwise(Transform(*pose).matrix(2) for pose in odometry.poses):
        integrate(model[0], np.array(pair), 0.0, motion[0])
        poses.append(poses[-1] @ Transform.from_matrix(motion["step"][0]))
    return Trajectory.of(odometry.stamps, poses)


def _drift(estimate: Trajectory, truth: Trajectory) -> float:
    # Swapped, so that the truth marks out the stretches.
    return float(relative_errors(Pairs(truth, estimate), _STRETCH)[0].mean())
