"""P(X > 7) for X ~ N(5, 1): from a poor proposal, and from one that adapts itself."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from smc_localization import smc

target, proposal = stats.norm(5, 1), stats.norm(0, 4)

fixed = smc.importance_sample(target, proposal, 200_000)
adapted = smc.cross_entropy(lambda x: x, target, 200_000, level=7)
print(f"exact:    {target.sf(7):.5f}")
print(f"N(0, 4²): {fixed.tail_probability(7)}")
print(f"adapted:  {adapted.tail_probability(7)}")

figure, axes = plt.subplots(layout="constrained")
x = np.linspace(-8, 12, 400)
axes.hist(fixed.points, x[::4], density=True, alpha=0.5, label="draws of N(0, 4²)")
axes.hist(adapted.points, x[::4], density=True, alpha=0.5, label="adapted draws")
axes.plot(x, target.pdf(x), "k", label="target")
axes.fill_between(x, target.pdf(x), where=x > 7, color="k", label="X > 7")
axes.set(xlabel="x", ylabel="density", title="The adapted proposal draws where the event is")
axes.legend()
figure.savefig("tail_probability.png")
