"""y = x² / 20 + noise cannot tell x from -x, so the mean of the posterior is where x is not."""

import matplotlib.pyplot as plt
import numpy as np

from smc_localization import smc


# With @numba.njit on these three, the whole run is compiled.
def initial(rng, n, theta):
    return rng.normal(0.0, 2.0, n)


def transition(rng, t, x, theta):
    return x + rng.standard_normal(len(x))


def log_likelihood(t, x, y, theta):
    return -0.5 * (y - x**2 / 20) ** 2 - 0.5 * np.log(2 * np.pi)


rng = np.random.default_rng(6)  # a walk that leaves the origin
truth = rng.normal(0, 2) + rng.normal(size=50).cumsum()
ys = truth**2 / 20 + rng.normal(size=50)

tracker = smc.ParticleFilter(smc.Model(initial, transition, log_likelihood), 2000)
edges, means, densities = np.linspace(-20, 20, 101), [], []
for y in ys:
    means.append(tracker.step(y).mean)
    x, weights = tracker.particles, tracker.weights
    densities.append(np.histogram(x, edges, weights=weights, density=True)[0])

print(f"true x at the end:          {truth[-1]:.2f}")
print(f"mean of |x|:                {weights @ abs(x):.2f}")
print(f"mean of x:                  {means[-1]:.2f}")
print(f"probability that x > 0:     {weights[x > 0].sum():.2f}")
print(f"that it is near its mean:   {weights[abs(x - means[-1]) < 2].sum():.2f}")

figure, axes = plt.subplots(layout="constrained")
steps = np.arange(1, 51)
shades = axes.pcolormesh(np.arange(51) + 0.5, edges, np.transpose(densities), cmap="Blues")
axes.plot(steps, truth, "k", label="truth")
axes.plot(steps, means, "r--", label="posterior mean")
axes.set(xlabel="step", ylabel="x", title="Two modes, and a mean between them")
axes.legend()
figure.colorbar(shades, label="posterior density")
figure.savefig("two_modes.png")
