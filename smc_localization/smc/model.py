"""State-space models, as a few functions over whole arrays of particles.

x_0 comes from `initial`. Step t = 1, 2, ... moves x_{t-1} to x_t, and then observes y_t.
In every function:

    rng    a numpy Generator, the only source of randomness
    x      all particles: (n,) or (n, D)
    y      one observation, a number or an array. NaN marks what is missing
    theta  the parameters, a 1-D array that may be empty

If every function is compiled with `numba.njit`, so is the whole run.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

Function: TypeAlias = Callable[..., Any]


# All of them compare by identity: that is what compiled runs are kept under.
@dataclass(frozen=True, eq=False)
class Model:
    """Any model that can be simulated, and whose observations have a density."""

    initial: Function  # (rng, n, theta) -> x_0
    transition: Function  # (rng, t, x, theta) -> x_t
    log_likelihood: Function  # (t, x, y, theta) -> (n,) log p(y_t | x_t)
    log_transition: Function | None = None  # (t, before, x, theta) -> (n,); for a Proposal
    look_ahead: Function | None = None  # (t, before, y, theta) -> (n,) about log p(y_t | x_{t-1})


@dataclass(frozen=True, eq=False)
class Proposal:
    """A way to draw x_t that has seen y_t."""

    sample: Function  # (rng, t, before, y, theta) -> x_t
    log_density: Function  # (t, before, x, y, theta) -> (n,)


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """x_t = drift(x_{t-1}) + N(0, process_noise), y_t = observe(x_t) + N(0, observation_noise).

    A noise is a variance, a vector of variances or a covariance matrix, or a function of
    (t, theta) that returns one. The process noise may be singular.
    """

    initial: Function  # (rng, n, theta) -> x_0
    drift: Function  # (t, x, theta) -> like x
    process_noise: ArrayLike | Function
    observe: Function  # (t, x, theta) -> (n,) or (n, M)
    observation_noise: ArrayLike | Function
    # The true density, as in Model, where it is not Gaussian. `observe` then only guides.
    log_likelihood: Function | None = None


@dataclass(frozen=True, eq=False)
class ConditionallyLinearModel:
    """A state (u, z) of which only u needs particles: given u, z is linear and Gaussian.

        z_0 ~ N(m, P),  z_t = A z_{t-1} + b + N(0, Q),  y_t = H z_t + d + N(0, R)

    Each vector and matrix is either shared, or has a first axis over the particles.
    """

    initial: Function  # (rng, n, theta) -> u_0
    transition: Function  # (rng, t, u, theta) -> u_t
    linear_initial: Function  # (u, theta) -> m, P
    linear_transition: Function  # (t, u, theta) -> A, b, Q
    linear_observation: Function  # (t, u, theta) -> H, d, R


AnyModel: TypeAlias = Model | GaussianModel | ConditionallyLinearModel
