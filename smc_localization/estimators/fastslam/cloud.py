"""The particle set as a whole: drawing it, keeping it on the joint's mean, resampling it."""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import beside, cholesky, load, read, store, trace
from smc_localization.estimators.fastslam.slots import against_node
from smc_localization.estimators.fastslam.state import (
    MOST_OBSERVATIONS,
    SLOTS,
    VEHICLE,
    Joint,
    particle_type,
)
from smc_localization.geometry.rigid import (
    between,
    change_from,
    compose,
    position_of,
    rotation_by,
    rotation_of,
    turn_of,
)
from smc_localization.maps.pages import Pages, fill, inherit, share
from smc_localization.smc.kld import kld_count, occupied_bins
from smc_localization.smc.parameters import SamplingParameters
from smc_localization.smc.resampling import SCHEMES, resample
from smc_localization.smc.streams import normals, stream
from smc_localization.smc.weights import Reweighting, make_equal, reweight

_KLD_ERROR, _KLD_QUANTILE = 0.05, 2.33
_BIN = 0.03  # radians, and reaches
_RESAMPLING_STREAM, _DRAWING_STREAM = -2, -3  # the particles have the streams from 0 up


class Cloud:
    """The particles, their weights, their pages, and the slot that each gives each observation."""

    def __init__(self, parameters: SamplingParameters, joint: Joint) -> None:
        self._joint, self._state = joint, joint.state
        dimension = int(self._state["dimension"])
        self._scheme = SCHEMES.index(parameters.resampling)
        self._least, self._most = parameters.count_limits
        self.particles, self._spare = np.zeros((2, self._most), particle_type(dimension))
        self.pages = Pages.empty(SLOTS, self._most, dimension)
        self.matches = np.zeros((MOST_OBSERVATIONS, self._most), np.int32)
        self._log_weights, self._weights, self.log_likelihoods = np.zeros((3, self._most))
        self._ancestors, self._labels = np.zeros((2, self._most), np.int64)
        self._table = np.zeros(2 * self._most, np.int64)
        self._start_over(self._least)
        self.draw()

    def draw(self, step: Floats | None = None) -> None:
        """Replace every particle and its map by the joint Gaussian's mean.

        step: one that the joint has taken, and the particles still have to.
        """
        back = np.eye(*self.particles["pose"].shape[1:]) if step is None else step.copy()
        _draw(self._joint.array, self.pages, self.particles, back)
        self._start_over(len(self.weights))
        self.bow = 0.0  # by what share the spread of headings shortens the mean of a ray

    def weigh(self) -> Reweighting:
        """Take in `log_likelihoods`."""
        return reweight(self._log_weights, self.log_likelihoods, self.weights)

    def recentre(self) -> None:
        """Move all particles alike, so that their mean is the joint Gaussian's."""
        self.bow = _recentre(self._joint.array, self.particles, self.weights)

    def resample(self) -> None:
        """Draw a new generation, as large as its spread calls for."""
        key, count = stream(self._state["key"], _RESAMPLING_STREAM), len(self.weights)
        resample(self.weights, self._scheme, key, self._ancestors[:count])
        if self._least < self._most:
            _label_bins(self._joint.array, self.particles, self._labels)
            bins = occupied_bins(self._labels, self._ancestors[:count], self._table[: 2 * count])
            wanted = min(max(kld_count(bins, _KLD_ERROR, _KLD_QUANTILE), self._least), self._most)
            if wanted != count:
                count = wanted
                resample(self.weights, self._scheme, key, self._ancestors[:count])
        ancestors = self._ancestors[:count]
        _descend(
            self._joint.array, self.pages, ancestors, self.particles, self._spare, self._labels
        )
        self.particles, self._spare = self._spare, self.particles
        self._start_over(count)

    def _start_over(self, count: int) -> None:
        self._state["particles"] = count
        self.weights = self._weights[:count]
        make_equal(self._log_weights, self.weights)


@kernel
def _draw(joints: Records, pages: Pages, particles: Records, step: Floats) -> None:
    joint = joints[0]
    state, bias = joint.state, load(joint.state.bias)
    spread = cholesky(read(joint.covariance, state.first_bias, state.first_bias, bias, bias))
    key = stream(state.key, _DRAWING_STREAM)
    pose = load(joint.nodes[0].pose)
    pose = compose(pose, between(read(step, 0, 0, pose, pose.T), between(pose, pose)))
    for i in range(state.particles):
        store(particles[i].pose, pose)
        store(particles[i].bias, spread @ normals(stream(key, i), 0, bias))
        particles[i].slipped = False
    for index in range(state.slots):
        slot = joint.slots[index]
        store(slot.centre, load(slot.position))
        entry = share(pages, index, state.particles)
        fill(entry, load(slot.position), against_node(joint, index, VEHICLE), slot.traits.evidence)


@kernel
def _recentre(joints: Records, particles: Records, weights: Floats) -> float:
    joint = joints[0]
    target, bias = load(joint.nodes[0].pose), load(joint.state.bias) * 0.0
    mean = target
    for i in range(len(weights)):
        mean += (load(particles[i].pose) - target) * weights[i]
        bias += load(particles[i].bias) * weights[i]
    turn = rotation_by(turn_of(rotation_of(target) @ rotation_of(mean).T))
    shift = position_of(target) - position_of(mean)
    for i in range(len(weights)):
        pose = load(particles[i].pose)
        store(particles[i].pose, beside(turn @ rotation_of(pose), position_of(pose) + shift))
        store(particles[i].bias, load(particles[i].bias) - bias)
    return 1.0 - trace(rotation_of(target) @ (turn @ rotation_of(mean)).T) / len(target)


@kernel
def _label_bins(joints: Records, particles: Records, labels: Ints) -> None:
    joint = joints[0]
    centre = load(joint.nodes[0].pose)
    for i in range(joint.state.particles):
        change, label = change_from(centre, load(particles[i].pose)), 0
        for axis in (0, 1, len(change) - 1):  # as seen from above, or six axes would fill any bins
            width = _BIN * joint.state.reach if axis < len(centre) else _BIN
            label = 1021 * label + math.floor(change[axis, 0] / width + 0.5)
        labels[i] = label


@kernel
def _descend(
    joints: Records, pages: Pages, ancestors: Ints, old: Records, new: Records, scratch: Ints
) -> None:
    joint = joints[0]
    for i in range(len(ancestors)):
        new[i] = old[ancestors[i]]
    for index in range(joint.state.slots):
        if joint.slots[index].used:
            inherit(pages, index, ancestors, scratch)
