"""The tuned kernels after the particles' step, against plain numpy."""

import numpy as np
import pytest

from smc_localization.base.arrays import record
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import identity, load
from smc_localization.estimators.fastslam.consensus import vote
from smc_localization.estimators.fastslam.joint import absorb, commit, depends
from smc_localization.estimators.fastslam.state import Frame, Joint, particle_type
from smc_localization.maps.pages import Pages


@kernel
def commit_all(joints):
    commit(joints[0])


@kernel
def absorb_all(joints, measurements):
    for each in measurements:
        depends(joints[0], each.first, load(each.by_first))
        depends(joints[0], each.second, load(each.by_second))
        absorb(joints[0], load(each.innovation), identity(load(each.innovation)), 1.0, np.inf)


@pytest.mark.parametrize("dimension", [2, 3])
def test_measurements_absorbed_in_turn_give_the_kalman_update_by_all(dimension):
    random, joint, count = np.random.default_rng(0), Joint.empty(dimension), 5
    size, square = joint.state["first_slot"] + 4 * dimension, (dimension, dimension)
    root = random.normal(size=(size, size)) / size**0.5
    joint.state["slots"], joint.covariance[:size, :size] = 4, (before := root @ root.T)
    kind = record(first=int, second=int, by_first=square, by_second=square, innovation=(dimension,))
    measurements, by_state = np.zeros(count, kind), np.zeros((count, dimension, size))
    for each, rows in zip(measurements, by_state, strict=True):
        each["innovation"] = random.normal(0.0, 0.5, dimension)
        for name in ("first", "second"):
            each[name] = first = size - random.integers(dimension, 12)
            each[f"by_{name}"] = random.normal(size=square)
            rows[:, first : first + dimension] += each[f"by_{name}"]
    absorb_all(joint.array, measurements)

    by_state, factors = by_state.reshape(-1, size), joint.factors[: count * dimension, :size]
    gain = (
        before @ by_state.T @ np.linalg.inv(by_state @ before @ by_state.T + np.eye(len(factors)))
    )
    assert factors.T @ factors == pytest.approx(gain @ by_state @ before, abs=1e-10)
    assert joint.correction[:size] == pytest.approx(gain @ measurements["innovation"].ravel())


@pytest.mark.parametrize("factors", [1, 4, 7])
def test_a_commit_subtracts_the_factors_and_follows_the_mean(factors):
    random, joint = np.random.default_rng(factors), Joint.empty(2)
    state = joint.state
    state["slots"], state["factors"], joint.nodes["pose"] = 5, factors, np.eye(2, 3)
    first, turn = state["first_slot"], state["vehicle"] + 2
    size = first + 10
    root = random.normal(size=(size, size))
    root[30:60] = 0.0  # rows that are not in use
    before, taken = root @ root.T, 0.1 * random.normal(size=(factors, size)) @ root.T / size
    joint.covariance[:size, :size], joint.factors[:] = before, random.random()
    joint.factors[:factors, :size], joint.correction[first : first + 2] = taken, (0.3, -0.2)
    commit_all(joint.array)
    carry = np.eye(size)
    carry[first : first + 2, turn] = 0.2, 0.3
    expected = carry @ (before - taken.T @ taken) @ carry.T
    assert joint.covariance[:size, :size] == pytest.approx(expected, abs=1e-10)
    assert joint.slots["position"][0] == pytest.approx((0.3, -0.2))


@pytest.mark.parametrize("cut", [0, 2, 5])
def test_votes_are_weighted_sums_however_they_are_shared_out(cut):
    random, count = np.random.default_rng(0), 50
    joint, pages, frame = Joint.empty(2), Pages.empty(2, count, 2), Frame.empty(2)
    joint.state["observations"], joint.state["slots"], joint.slots["used"] = 3, 2, True
    weights = random.dirichlet(np.ones(count))
    chances = (0.1, 0.8, 0.1), (0.34, 0.33, 0.33), (0.9, 0.05, 0.05)
    matches = np.array([random.choice(3, count, p=p) - 1 for p in chances], np.int32)
    particles = np.zeros(count, particle_type(2))
    pages.table[:] = random.integers(count, size=(2, count))
    for field in ("position", "evidence"):
        pages.entries[field] = random.normal(0.5, 1.0, pages.entries[field].shape)
    for span in ((0, cut), (cut, 6)):
        vote(joint.array, pages, frame.array, particles, matches, weights, *span)

    best = matches[:, weights.argmax()]
    agreed = (matches == best[:, None]) @ weights >= 0.5
    assert frame.verdicts["slot"][:3].tolist() == np.where(agreed, best, -1).tolist()
    assert frame.verdicts["unmatched"][:3] == pytest.approx((matches == -1) @ weights)
    for slot, entries, table in zip(joint.slots, pages.entries, pages.table, strict=False):
        own = entries[table]
        alive = weights * (own["evidence"] > 0)
        assert slot["centre"] == pytest.approx(alive @ own["position"] / alive.sum())
        assert slot["traits"]["evidence"] == pytest.approx(alive @ own["evidence"])
