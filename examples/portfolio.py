"""The worst day in ten thousand for three shares whose returns have heavy tails."""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from smc_localization import smc

HOLDINGS, VOLATILITY = np.array((500.0, 300.0, 200.0)), np.array((0.01, 0.015, 0.025))
CORRELATION_ROOT = np.linalg.cholesky(0.4 + 0.6 * np.eye(3))
INPUTS = [stats.norm()] * 3 + [stats.chi2(5)]  # the last makes the returns Student-t
CONFIDENCE = 0.9999


def loss(inputs):
    returns = inputs[:, :3] @ CORRELATION_ROOT.T * VOLATILITY * np.sqrt(5 / inputs[:, 3:])
    return -np.expm1(returns) @ HOLDINGS


plain = smc.monte_carlo(INPUTS, 50_000)
adapted = smc.cross_entropy(loss, INPUTS, 50_000, confidence=CONFIDENCE)

figure, axes = plt.subplots(layout="constrained")
levels = np.linspace(60, 260, 41)
for name, sample, losses in ("plain", plain, loss(plain.points)), ("adapted", adapted, None):
    print(f"{name} P(loss > 150): {sample.tail_probability(150, losses)}")
    print(f"{name} VaR: {sample.value_at_risk(CONFIDENCE, losses)}")
    print(f"{name} CVaR: {sample.conditional_value_at_risk(CONFIDENCE, losses)}")
    tail, error = np.array([sample.tail_probability(level, losses)[:2] for level in levels]).T
    axes.plot(levels, tail, label=f"{name}, ± 2 errors")
    axes.fill_between(levels, tail - 2 * error, tail + 2 * error, alpha=0.25)
axes.axvline(adapted.value_at_risk(CONFIDENCE).value, color="k", linestyle=":", label="VaR")
axes.axvline(adapted.conditional_value_at_risk(CONFIDENCE).value, color="k", label="CVaR")
axes.set(xlabel="loss, of 1,000 invested", ylabel="probability of more", yscale="log")
axes.set(ylim=(1e-6, 1e-2), title="The tail, from 50,000 draws each")
axes.legend()
figure.savefig("portfolio.png")
