import numpy as np
import pytest
from evo.core import metrics, sync
from evo.core.trajectory import PoseTrajectory3D
from scipy.spatial.transform import Rotation

from smc_localization.base.errors import InputError
from smc_localization.offline.evaluation import (
    Statistics,
    absolute_errors,
    align,
    pair_up,
    relative_errors,
)
from smc_localization.offline.trajectory import Trajectory

MS = 10**6


def flight(seed, sparser):
    """A 3-D path, and a noisy copy in another frame whose stamps jitter."""
    random = np.random.default_rng(seed)
    stamps = np.arange(400) * 50 * MS
    positions = np.cumsum(random.normal(0.1, 0.2, (400, 3)), axis=0)
    turns = Rotation.from_rotvec(np.cumsum(random.normal(0, 0.1, (400, 3)), axis=0))
    truth = Trajectory(stamps, np.hstack([positions, turns.as_quat()]))
    frame = Rotation.from_rotvec(random.normal(0, 1, 3))
    positions = frame.apply(positions + np.cumsum(random.normal(0, 0.02, (400, 3)), axis=0)) + 7
    turns = frame * turns * Rotation.from_rotvec(random.normal(0, 0.02, (400, 3)))
    jitter = random.integers(-15 * MS, 15 * MS, 400)
    estimate = Trajectory(stamps + jitter, np.hstack([positions, turns.as_quat()]))
    kept = random.random(400) < 0.6
    return (estimate.rows(kept), truth) if sparser == "estimate" else (estimate, truth.rows(kept))


def evos_pairs(estimate, truth):
    return sync.associate_trajectories(
        *(
            PoseTrajectory3D(t.positions, t.poses[:, [6, 3, 4, 5]], t.stamps / 1e9)
            for t in (truth, estimate)
        )
    )


@pytest.mark.parametrize("sparser", ["estimate", "truth"])
@pytest.mark.parametrize("aligned", [True, False])
def test_absolute_error_is_evos(sparser, aligned):
    estimate, truth = flight(1, sparser)
    reference, estimated = evos_pairs(estimate, truth)
    if aligned:
        estimated.align(reference)
    ape = metrics.APE(metrics.PoseRelation.translation_part)
    ape.process_data((reference, estimated))
    errors = absolute_errors(pair_up(estimate, truth), aligned)
    np.testing.assert_allclose(errors, ape.error, atol=1e-9)
    theirs = [ape.get_all_statistics()[name] for name in ("rmse", "mean", "median", "max")]
    np.testing.assert_allclose(Statistics.of(errors), theirs)


@pytest.mark.parametrize("delta", [0.0, 1.0, 7.5])
def test_relative_error_is_evos(delta):
    estimate, truth = flight(2, "truth")
    relations = metrics.PoseRelation.translation_part, metrics.PoseRelation.rotation_angle_rad
    ours = relative_errors(pair_up(estimate, truth), delta)
    for errors, relation in zip(ours, relations, strict=True):
        rpe = metrics.RPE(
            relation, delta or 1, metrics.Unit.meters if delta else metrics.Unit.frames
        )
        rpe.process_data(evos_pairs(estimate, truth))
        np.testing.assert_allclose(errors, rpe.error, atol=1e-9)


def line(stamps):
    seconds = np.asarray(stamps) / 1e9
    return Trajectory.from_planar(stamps, np.column_stack([2 * seconds, 0 * seconds, 3 + seconds]))


def test_interpolation_serves_stamps_that_differ_but_spans_no_gap():
    estimate = line(np.r_[0:20, 40:60] * 100 * MS)
    truth = line(np.arange(-2, 32) * 200 * MS + 50 * MS)
    with pytest.raises(InputError, match=r"0 stamps in common.*--interpolate"):
        pair_up(estimate, truth)
    pairs = pair_up(estimate, truth, interpolate=True)
    assert len(pairs.truth.stamps) == 20
    assert absolute_errors(pairs, aligned=False).max() < 1e-9
    assert relative_errors(pairs)[1].max() < 1e-6


def test_interpolation_takes_the_short_way_past_half_a_turn():
    ends = Trajectory.from_planar([0, 10], np.array([[0, 0, 3.1], [0, 0, -3.1]]))
    assert abs(ends.at(np.array([5])).planar()[0, 2]) == pytest.approx(np.pi)


def test_different_clocks_are_named():
    with pytest.raises(InputError, match=r"0\.00 to 9\.00 s.*100\.00 to 109\.00 s"):
        pair_up(line(np.arange(10) * 10**9), line(np.arange(100, 110) * 10**9), interpolate=True)


def test_alignment_never_mirrors():
    points = np.random.default_rng(0).normal(size=(20, 2))
    assert np.linalg.det(align(points, points * (1, -1)).rotation) == pytest.approx(1)
