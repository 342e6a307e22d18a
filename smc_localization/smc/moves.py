"""What a filter does with particles at each step, built from a model's functions.

Every filter is the same loop over these four functions. They are plain numpy, which numba can
also compile.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.smc.checks import ModelError, first_states, log_densities, states
from smc_localization.smc.compiling import either
from smc_localization.smc.model import Function, Model, Proposal
from smc_localization.smc.particles import hedge


class Moves(NamedTuple):
    """A Feynman-Kac model."""

    start: Function  # (rng, n, theta) -> x_0
    predict: Function  # (rng, t, x, theta) -> x_t, without an observation
    move: Function  # (rng, t, x, y, theta, memory) -> x_t, and the log of each weight's factor
    look: Function  # (rng, t, x, y, theta) -> the log weights of an auxiliary filter's first stage


def bootstrap(model: Model) -> Moves:
    """Draw from the transition, and weigh by the likelihood (Gordon, Salmond and Smith, 1993)."""
    initial, transition, log_likelihood = model.initial, model.transition, model.log_likelihood
    look_ahead = model.look_ahead

    @either
    def start(rng: Generator, count: int, theta: Floats) -> Floats:
        return first_states(initial(rng, count, theta), count, "initial")

    @either
    def predict(rng: Generator, t: int, x: Floats, theta: Floats) -> Floats:
        return states(transition(rng, t, x, theta), x.shape, "transition", t)

    @either
    def move(
        rng: Generator, t: int, x: Floats, y: Floats, theta: Floats, memory: Floats
    ) -> tuple[Floats, Floats]:
        x = predict(rng, t, x, theta)
        return x, log_densities(log_likelihood(t, x, y, theta), len(x), "log_likelihood", t)

    @either
    def given_look(rng: Generator, t: int, x: Floats, y: Floats, theta: Floats) -> Floats:
        assert look_ahead is not None
        return log_densities(look_ahead(t, x, y, theta), len(x), "look_ahead", t)

    return Moves(start, predict, move, given_look if look_ahead else trial_look(move))


def trial_look(move: Function) -> Function:
    """Look ahead by one trial move of each particle, which is too noisy to be trusted alone."""

    @either
    def look(rng: Generator, t: int, x: Floats, y: Floats, theta: Floats) -> Floats:
        promise = move(rng, t, x.copy(), y, theta, np.zeros(0))[1].copy()
        hedge(promise, 0.3)
        return promise  # type: ignore[no-any-return]

    return look


def guided(model: Model, proposal: Proposal) -> Moves:
    """Draw from q, and weigh by p(y | x) p(x | before) / q(x | before, y)."""
    log_likelihood, log_transition = model.log_likelihood, model.log_transition
    sample, log_density = proposal.sample, proposal.log_density
    if log_transition is None:
        raise InputError("a Proposal needs the model's log_transition")

    @either
    def move(
        rng: Generator, t: int, before: Floats, y: Floats, theta: Floats, memory: Floats
    ) -> tuple[Floats, Floats]:
        n = len(before)
        x = states(sample(rng, t, before.copy(), y, theta), before.shape, "sample", t)
        log_g = log_densities(log_likelihood(t, x, y, theta), n, "log_likelihood", t)
        log_p = log_densities(log_transition(t, before, x, theta), n, "log_transition", t)
        log_q = log_densities(log_density(t, before, x, y, theta), n, "log_density", t)
        if log_q.min() == -np.inf:
            raise ModelError("log_density", t, "-infinity for its own sample")
        return x, log_g + log_p - log_q

    return bootstrap(model)._replace(move=move)
