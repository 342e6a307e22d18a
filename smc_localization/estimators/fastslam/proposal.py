"""One FastSLAM 2.0 step of each particle: move, associate, propose, weigh, update the map."""

import math

from smc_localization.base.arrays import Floats, Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    cholesky,
    load,
    read,
    sandwich,
    store,
    zeros,
)
from smc_localization.base.threads import TILE
from smc_localization.estimators.fastslam.state import MOST_EVIDENCE, Frame, Joint, Matches
from smc_localization.geometry.rigid import (
    carry_point,
    change_axes,
    changed,
    compose,
    position_of,
)
from smc_localization.maps.landmark_store import NONE
from smc_localization.maps.pages import Pages, copy_entries, entry_of
from smc_localization.models.observation import density, kalman_update, linearise, surprise
from smc_localization.smc.streams import normals, stream, uniform

_GATE = 16.0  # squared Mahalanobis distance
# Slips are rarer than the particles that try one, which pay for that in weight.
_SLIP_TRIALS, _SLIP_ODDS = 0.125, 0.02
_BIAS_MEMORY = 0.5  # reaches of travel over which a particle keeps its own odometry errors
_DRAWS_PER_USE = 16


@kernel
def step_particles(
    joints: Records,
    pages: Pages,
    frames: Records,
    particles: Records,
    matches: Matches,
    log_likelihoods: Floats,
    start: int,
    stop: int,
) -> None:
    """Step the particles from `start` to `stop`, filling their matches and likelihoods."""
    joint, frame = joints[0], frames[0]
    for first in range(start, stop, TILE):  # whose landmarks stay in the cache from pass to pass
        last = min(first + TILE, stop)
        for index in range(joint.state.slots):
            if joint.slots[index].used and joint.slots[index].writable:
                copy_entries(pages, index, joint.slots[index].room, first, last)
        _renew_biases(joint, frame.motion.distance, particles, first, last)
        for i in range(first, last):
            log_likelihoods[i] = _propose(joint, pages, frame, particles[i], matches, i)
        _update_maps(joint, pages, frame, particles, matches, first, last)


@inner
def _renew_biases(joint: Joint, distance: float, particles: Records, start: int, stop: int) -> None:
    """Let each particle's odometry errors wander within what the joint Gaussian allows."""
    state, like = joint.state, load(joint.state.bias)
    kept = math.exp(-distance / (_BIAS_MEMORY * state.reach))
    spread = read(joint.covariance, state.first_bias, state.first_bias, like, like)
    renewal = cholesky(spread * (1.0 - kept * kept))
    for i in range(start, stop):
        fresh = renewal @ normals(stream(state.key, i), 0, like)
        store(particles[i].bias, load(particles[i].bias) * kept + fresh)


@inner
def _propose(
    joint: Joint, pages: Pages, frame: Frame, particle: Record, matches: Matches, i: int
) -> float:
    """Let particle `i` match the confirmed landmarks, and draw its pose. Return its log weight."""
    state, slots, motion = joint.state, joint.slots, frame.motion
    observations, verdicts, candidates = frame.observations, frame.verdicts, frame.candidates
    key, count = stream(state.key, i), state.observations
    pose, bias = load(particle.pose), load(particle.bias)
    axes = change_axes(pose)
    pose = compose(pose, load(motion.step))
    # The proposal is a Gaussian over changes to `pose`.
    mean = axes @ (load(motion.by_bias) @ bias)
    covariance = ordinary = sandwich(axes, load(motion.covariance))
    slips = state.may_slip and uniform(key, _DRAWS_PER_USE) < _SLIP_TRIALS
    if slips:
        covariance += load(state.slip)

    sensor, likelihood, log_likelihood, matched = compose(pose, load(state.mount)), 1.0, 0.0, 0
    # Each choice narrows the next, so the particles begin at different observations.
    j = (i >> 3) % max(count, 1)
    for _ in range(count):
        observation, verdict = observations[j], verdicts[j]
        best, best_density = NONE, verdict.clutter
        by_pose = best_by_pose = zeros(pose, mean)
        best_innovation, best_spread = position_of(pose), load(observation.noise)
        for k in range(verdict.candidates):
            index = candidates[j, k].slot
            slot, entry = slots[index], entry_of(pages, index, i)
            if candidates[j, k].remote and not slips:
                break
            if not slot.confirmed or entry.taken or entry.evidence <= 0.0:
                continue
            position, _, innovation, by_landmark, spread = _compare(
                slot, entry, observation, sensor
            )
            by_pose = -(by_landmark @ carry_point(position - position_of(pose)))
            innovation -= by_pose @ mean
            spread += sandwich(by_pose, covariance)
            squared = surprise(innovation, spread)
            likeness = density(squared, spread) * candidates[j, k].odds
            if squared < _GATE and likeness > best_density:
                best, best_density = index, likeness
                best_by_pose, best_innovation, best_spread = by_pose, innovation, spread
        matches[j, i] = best
        if best != NONE:
            entry_of(pages, best, i).taken = True
            mean, covariance = kalman_update(
                mean, covariance, best_by_pose, best_innovation, best_spread
            )
            matched += 1
            likelihood *= best_density / verdict.clutter
            if likelihood > 1e200:
                likelihood, log_likelihood = 1.0, log_likelihood + math.log(likelihood)
        j = j + 1 if j + 1 < count else 0

    if slips:
        likelihood *= _SLIP_ODDS
        if matched == 0:
            covariance = ordinary
    particle.slipped = slips and matched > 0
    pose = changed(pose, mean + cholesky(covariance) @ normals(key, 2 * _DRAWS_PER_USE, mean))
    store(particle.pose, pose)
    # The second term is zero, but lets a pose that is not a number show in the weight.
    return log_likelihood + math.log(likelihood) + (pose[0, 0] - pose[0, 0])


@inner
def _update_maps(
    joint: Joint,
    pages: Pages,
    frame: Frame,
    particles: Records,
    matches: Matches,
    start: int,
    stop: int,
) -> None:
    """Go a landmark at a time, so that the particles' arithmetic can overlap."""
    state, slots = joint.state, joint.slots
    observations, verdicts, candidates = frame.observations, frame.verdicts, frame.candidates
    mount = load(state.mount)
    for j in range(state.observations):
        for i in range(start, stop):
            sensor = compose(load(particles[i].pose), mount)
            if matches[j, i] == NONE:
                matches[j, i] = _match_tentative(
                    slots, pages, i, sensor, observations[j], verdicts[j], candidates[j]
                )
            if matches[j, i] != NONE:
                index = matches[j, i]
                _update_landmark(slots[index], entry_of(pages, index, i), observations[j], sensor)
    for index in range(state.slots):
        slot = slots[index]
        if slot.used and slot.writable:
            for i in range(start, stop):
                entry = entry_of(pages, index, i)
                if 0.0 < entry.evidence < math.inf:
                    change = slot.gain if entry.taken else -slot.loss
                    entry.evidence = min(entry.evidence + change, MOST_EVIDENCE)
                entry.taken = False


@inner
def _compare(
    slot: Record, entry: Record, observation: Record, sensor: Mat
) -> tuple[Mat, Mat, Mat, Mat, Mat]:
    """Set an observation against a particle's own filter of a landmark.

    Return that filter's position and covariance, then the innovation, its derivative by the
    position, and its covariance.
    """
    position = load(entry.position) + (load(slot.position) - load(slot.centre))
    own = load(entry.covariance) + load(slot.doubt)
    innovation, by_landmark = linearise(observation, sensor, position)
    spread = sandwich(by_landmark, own) + load(observation.noise)
    return position, own, innovation, by_landmark, spread


@inner
def _match_tentative(
    slots: Records,
    pages: Pages,
    particle: int,
    sensor: Mat,
    observation: Record,
    verdict: Record,
    candidates: Records,
) -> int:
    """Return an unconfirmed landmark for an observation. It moves neither pose nor weight."""
    for k in range(verdict.candidates):
        index = candidates[k].slot
        entry = entry_of(pages, index, particle)
        if slots[index].confirmed or entry.taken or entry.evidence <= 0.0:
            continue
        _, _, innovation, _, spread = _compare(slots[index], entry, observation, sensor)
        if surprise(innovation, spread) < _GATE:
            entry.taken = True
            return index
    return NONE


@inner
def _update_landmark(slot: Record, entry: Record, observation: Record, sensor: Mat) -> None:
    before, own, innovation, by_landmark, spread = _compare(slot, entry, observation, sensor)
    after, own = kalman_update(before, own, by_landmark, innovation, spread)
    store(entry.position, load(entry.position) + (after - before))
    store(entry.covariance, own)
