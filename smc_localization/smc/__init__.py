"""Importance sampling and sequential Monte Carlo for any model. Nothing here knows of robots.

The names below are the library; docs/library.md says which to use when. Under them are kernels
(`weights`, `resampling`, `kld`, `streams`) that fill arrays they are given, and that the robot
estimators call too.
"""

from smc_localization.smc.chains import Chains
from smc_localization.smc.checks import ModelError
from smc_localization.smc.filter import ParticleFilter
from smc_localization.smc.importance import Estimate, Sample, importance_sample, monte_carlo
from smc_localization.smc.mcmc import metropolis, pmmh
from smc_localization.smc.model import ConditionallyLinearModel, GaussianModel, Model, Proposal
from smc_localization.smc.rare_events import cross_entropy
from smc_localization.smc.smc2 import SMC2

__all__ = [
    "SMC2",
    "Chains",
    "ConditionallyLinearModel",
    "Estimate",
    "GaussianModel",
    "Model",
    "ModelError",
    "ParticleFilter",
    "Proposal",
    "Sample",
    "cross_entropy",
    "importance_sample",
    "metropolis",
    "monte_carlo",
    "pmmh",
]
