import pytest

from smc_localization.base.errors import InputError
from smc_localization.smc.parameters import SamplingParameters


def test_a_fixed_count_overrides_the_adaptive_bounds():
    assert SamplingParameters(min_particles=20, max_particles=50).count_limits == (20, 50)
    assert SamplingParameters(particles=7, min_particles=20).count_limits == (7, 7)


def test_crossed_bounds_are_refused():
    with pytest.raises(InputError, match=r"min_particles \(60\) is above max_particles \(50\)"):
        SamplingParameters(min_particles=60, max_particles=50)
