"""A target that starts on one of two roads, seen by radar and camera, with outliers."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from smc_localization import smc

# The state is x, y and their speeds. Both sensors stand at the origin.
MOTION = np.eye(4) + np.eye(4, k=2)
PUSH = np.vstack([0.5 * np.eye(2), np.eye(2)]) * 0.15
STARTS, START_SPREAD = np.array([(40, 25, 1, -0.3), (40, -25, 1, 0.3)]), np.array((2, 2, 0.4, 0.4))
SIGMAS = np.array((0.5, 0.5, 0.01))  # the radar's range and coarse bearing; the camera's bearing
OUTLIERS, OUTLIER_SIGMAS = 0.15, np.array((25.0, 1.0, 0.5))


def initial(rng, n, theta):
    return STARTS[rng.integers(2, size=n)] + START_SPREAD * rng.standard_normal((n, 4))


def drift(t, x, theta):
    return x @ MOTION.T


def observe(t, x, theta):
    bearing = np.arctan2(x[:, 1], x[:, 0])
    return np.column_stack([np.hypot(x[:, 0], x[:, 1]), bearing, bearing])


def log_likelihood(t, x, y, theta):
    errors = (y - observe(t, x, theta))[:, ~np.isnan(y)]
    good, wild = (stats.norm.logpdf(errors, 0, s[~np.isnan(y)]) for s in (SIGMAS, OUTLIER_SIGMAS))
    return np.logaddexp(np.log(1 - OUTLIERS) + good, np.log(OUTLIERS) + wild).sum(axis=1)


def extended_kalman(ys):
    """It has one mode, and takes every reading at face value."""
    mean, covariance = STARTS.mean(axis=0), np.cov(STARTS.T, ddof=0) + np.diag(START_SPREAD**2)
    for y in ys:
        mean, covariance = MOTION @ mean, MOTION @ covariance @ MOTION.T + PUSH @ PUSH.T
        seen, expected = ~np.isnan(y), observe(0, mean[None], ())[0]
        by = (observe(0, mean + 1e-5 * np.eye(4), ()) - expected).T[seen] / 1e-5
        gain = (
            covariance @ by.T @ np.linalg.inv(by @ covariance @ by.T + np.diag(SIGMAS[seen] ** 2))
        )
        mean, covariance = mean + gain @ (y - expected)[seen], covariance - gain @ by @ covariance
        yield mean


rng = np.random.default_rng(1)
truth = [STARTS[0]]
for _ in range(50):
    truth.append(MOTION @ truth[-1] + PUSH @ rng.normal(size=2))
truth = np.array(truth[1:])
is_outlier = rng.random((50, 3)) < OUTLIERS
ys = observe(0, truth, ()) + rng.normal(0, np.where(is_outlier, OUTLIER_SIGMAS, SIGMAS))
ys[:5, 2] = ys[1::2, 2] = np.nan  # the camera starts late, and is half as fast

model = smc.GaussianModel(initial, drift, PUSH @ PUSH.T, observe, SIGMAS**2, log_likelihood)
tracker = smc.ParticleFilter(model, 5000)
start = tracker.particles
tracks = {
    "particle filter": tracker.run(ys).mean,
    "Kalman filter": np.array([*extended_kalman(ys)]),
}

figure, axes = plt.subplots(layout="constrained")
axes.plot(*start[:500, :2].T, ".", color="0.7", markersize=2, label="first particles")
axes.plot(*truth[:, :2].T, "k", linewidth=3, label="truth")
for name, track in tracks.items():
    errors = np.linalg.norm((track - truth)[5:, :2], axis=1)
    print(f"{name}: {np.sqrt(np.mean(errors**2)):.2f} m RMS once the camera is on")
    axes.plot(*track[:, :2].T, ".-", label=name)
axes.set(xlabel="x [m]", ylabel="y [m]", aspect="equal", title="15 % of the readings are outliers")
axes.legend()
figure.savefig("radar_and_camera.png")
