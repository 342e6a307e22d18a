"""Times the `particles` package. It pins numpy below 2, so another environment's Python runs this.

Each line of input is a job in JSON, and is answered with its CPU seconds and its result.
"""

import json
import sys
import time

import numpy as np
import particles
from particles import distributions, mcmc, smc_samplers, state_space_models


class Mirror(state_space_models.StateSpaceModel):
    """The model x² / 20. The package observes its first state, so that is our x_1."""

    def PX0(self):  # noqa: N802
        return distributions.Normal(scale=5**0.5)

    def PX(self, t, xp):  # noqa: N802
        return distributions.Normal(loc=xp)

    def PY(self, t, xp, x):  # noqa: N802
        return distributions.Normal(loc=x * x / 20)


class Autoregression(state_space_models.StateSpaceModel):
    """x_t = rho x_{t-1} + N(0, sigma²), y_t = x_t + N(0, 1), from x_0 ~ N(0, 1)."""

    def PX0(self):  # noqa: N802
        return distributions.Normal(scale=np.hypot(self.rho, self.sigma))

    def PX(self, t, xp):  # noqa: N802
        return distributions.Normal(loc=self.rho * xp, scale=self.sigma)

    def PY(self, t, xp, x):  # noqa: N802
        return distributions.Normal(loc=x)


PRIOR = distributions.StructDist(
    {"rho": distributions.Uniform(0.0, 1.0), "sigma": distributions.Uniform(0.2, 2.0)}
)


def bootstrap(ys, count):
    """Return the log-likelihood."""
    run = particles.SMC(fk=state_space_models.Bootstrap(ssm=Mirror(), data=ys), N=count)
    run.run()
    return run.logLt


def pmmh(ys, count, iterations):
    """Return the posterior mean of rho."""
    run = mcmc.PMMH(ssm_cls=Autoregression, prior=PRIOR, data=ys, Nx=count, niter=iterations)
    run.run()
    return run.chain.theta["rho"][iterations // 3 :].mean()


def smc2(ys, count, thetas, moves):
    """Return the posterior mean of rho."""
    sampler = smc_samplers.SMC2(
        Autoregression, PRIOR, ys, init_Nx=count, wastefree=False, len_chain=moves + 1
    )
    run = particles.SMC(fk=sampler, N=thetas)
    run.run()
    return run.W @ run.X.theta["rho"]


if __name__ == "__main__":
    for line in sys.stdin:
        name, ys, *settings = json.loads(line)
        started = time.process_time()
        result = {"bootstrap": bootstrap, "pmmh": pmmh, "smc2": smc2}[name](ys, *settings)
        print(time.process_time() - started, result, flush=True)
