"""Models whose exact answers are known, for the library's tests and figures."""

import math

import numpy as np
from numba import njit
from scipy import linalg, stats

from smc_localization.base.arrays import Floats
from smc_localization.smc import ConditionallyLinearModel, GaussianModel, Model

_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


def compiled(model):
    """Return the same model, with each function compiled."""
    return type(model)(*(njit(part) if callable(part) else part for part in vars(model).values()))


MIRROR = Model(
    lambda rng, n, theta: 2.0 * rng.standard_normal(n),
    lambda rng, t, x, theta: x + rng.standard_normal(len(x)),
    lambda t, x, y, theta: -0.5 * (y - x * x / 20) ** 2 - _LOG_ROOT_2PI,
)
GAUSSIAN_MIRROR = GaussianModel(
    MIRROR.initial, lambda t, x, theta: x, 1.0, lambda t, x, theta: x * x / 20, 1.0
)


def mirror_data(steps: int, seed: int = 0) -> Floats:
    """Return observations of MIRROR."""
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 2) + rng.normal(size=steps).cumsum()
    return x * x / 20 + rng.normal(size=steps)


def mirror_on_a_grid(ys: Floats) -> tuple[Floats, float]:
    """Return MIRROR's E[x² | y] at each step, and its log-likelihood."""
    grid = np.linspace(-40, 40, 1601)
    kernel = stats.norm.pdf(grid[:, None] - grid) * 0.05
    masses, squares, total = stats.norm.pdf(grid, 0, 2) * 0.05, [], 0.0
    for y in ys:
        masses = kernel @ masses * stats.norm.pdf(y - grid**2 / 20)
        total += math.log(masses.sum())
        masses /= masses.sum()
        squares.append(masses @ grid**2)
    return np.array(squares), total


# These three are named, so that a worker process can import them.
def _initial(rng, n, theta):
    return rng.standard_normal(n)


def _transition(rng, t, x, theta):
    return theta[0] * x + theta[1] * rng.standard_normal(len(x))


def _log_likelihood(t, x, y, theta):
    return -0.5 * (y - x) ** 2 - _LOG_ROOT_2PI


AUTOREGRESSION = Model(_initial, _transition, _log_likelihood)
PRIOR = {"rho": stats.uniform(0.0, 1.0), "sigma": stats.uniform(0.2, 1.8)}


def autoregression_data(steps: int, seed: int = 0) -> Floats:
    """Return observations of AUTOREGRESSION."""
    return Linear(0.7, 1.0, 1.0, 1.0).simulate(steps, seed)[:, 0]


def autoregression_posterior(ys: Floats) -> tuple[Floats, Floats, float]:
    """Return theta's mean and deviation, and the log evidence: Kalman filters on a grid."""
    cells = (np.arange(200) + 0.5) / 200
    rho, sigma = (axis.ravel() for axis in np.meshgrid(cells, 0.2 + 1.8 * cells))
    mean, variance, total = 0.0, 1.0, 0.0
    for y in ys:
        mean, variance = rho * mean, rho**2 * variance + sigma**2
        if not math.isnan(y):
            total += stats.norm.logpdf(y, mean, np.sqrt(variance + 1))
            mean, variance = (mean + variance * y) / (variance + 1), variance / (variance + 1)
    weights, thetas = np.exp(total), np.array([rho, sigma])
    centre = thetas @ weights / weights.sum()
    spread = np.sqrt((thetas - centre[:, None]) ** 2 @ weights / weights.sum())
    return centre, spread, math.log(weights.mean())


class Linear:
    """x_t = A x_{t-1} + N(0, Q), y_t = H x_t + N(0, R), from x_0 ~ N(0, I)."""

    def __init__(self, A, Q, H, R) -> None:
        self.A, self.Q, self.H, self.R = (np.array(each, float, ndmin=2) for each in (A, Q, H, R))

    def simulate(self, steps: int, seed: int = 0, push: float = 0.0) -> Floats:
        """Return observations. `push` is a steady drift that the model does not know of."""
        rng, ys = np.random.default_rng(seed), []
        x = rng.normal(size=len(self.A))
        for _ in range(steps):
            x = rng.multivariate_normal(self.A @ x + push, self.Q)
            ys.append(rng.multivariate_normal(self.H @ x, self.R))
        return np.array(ys)

    def log_likelihood(self, x: Floats, y: Floats) -> Floats:
        """Return log p(y | x) for each row of x. NaN is missing."""
        seen = ~np.isnan(y)
        return stats.multivariate_normal.logpdf(
            (y - x @ self.H.T)[:, seen], cov=self.R[seen][:, seen]
        )

    def kalman(self, ys: Floats) -> tuple[Floats, Floats, float]:
        """Return the exact means, variances and log-likelihood. NaN is missing."""
        mean, P, rows, total = np.zeros(len(self.A)), np.eye(len(self.A)), [], 0.0
        for y in ys:
            mean, P = self.A @ mean, self.A @ P @ self.A.T + self.Q
            if (seen := ~np.isnan(y)).any():
                H = self.H[seen]
                S = H @ P @ H.T + self.R[seen][:, seen]
                total += stats.multivariate_normal.logpdf(y[seen], H @ mean, S)
                gain = linalg.solve(S, H @ P).T
                mean, P = mean + gain @ (y[seen] - H @ mean), P - gain @ H @ P
            rows.append((mean, P.diagonal()))
        return *np.swapaxes(rows, 0, 1), total

    def gaussian(self) -> GaussianModel:
        """Return it as a GaussianModel."""
        A, H, size = self.A.T.copy(), self.H.T.copy(), len(self.A)
        return GaussianModel(
            lambda rng, n, theta: rng.standard_normal((n, size)),
            lambda t, x, theta: x @ A,
            self.Q,
            lambda t, x, theta: x @ H,
            self.R,
        )

    def conditionally_linear(self) -> ConditionallyLinearModel:
        """Return it with the first coordinate as u, which the others must not affect."""
        A, Q, H, R, size = self.A, self.Q, self.H, self.R, len(self.A) - 1
        assert not np.any([A[0, 1:], A[1:, 0], Q[0, 1:]])
        own, noise, by_z = A[1:, 1:].copy(), Q[1:, 1:].copy(), H[:, 1:].copy()
        by_u, unit = H[:, 0].copy(), np.eye(size)
        return ConditionallyLinearModel(
            _initial,
            lambda rng, t, u, theta: A[0, 0] * u + Q[0, 0] ** 0.5 * rng.standard_normal(len(u)),
            lambda u, theta: (np.zeros(size), unit),
            lambda t, u, theta: (own, np.zeros(size), noise),
            lambda t, u, theta: (by_z, u.reshape(-1, 1) * by_u, R),
        )


# A level, and a position with its speed, whose noise is singular. Both sensors see a mixture.
TRACK = Linear(
    [[0.8, 0, 0], [0, 1, 1], [0, 0, 0.9]],
    [[0.2, 0, 0], [0, 0.1, 0.2], [0, 0.2, 0.4]],
    [[1, 1, 0], [0.5, 0, 1]],
    [[1.0, 0.3], [0.3, 0.8]],
)
