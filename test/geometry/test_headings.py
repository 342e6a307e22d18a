import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from smc_localization.geometry.headings import tag_headings


def heading(rotations):
    flat = tag_headings(rotations.as_matrix().reshape(-1, 3, 3))
    return flat[:, 0, 0] + 1j * flat[:, 1, 0]


@pytest.mark.parametrize("slope", [45, 90, 135])
@pytest.mark.parametrize("spin", [0, 90, 200])
def test_a_wall_tag_heads_along_its_normal_however_it_is_spun(slope, spin):
    tag = Rotation.from_euler("ZYZ", (40, slope, spin), degrees=True)
    assert np.angle(heading(tag), deg=True) == pytest.approx(40)


@pytest.mark.parametrize("roll", [0, 180], ids=["floor", "ceiling"])
def test_a_lying_tag_heads_along_x_and_tilt_does_not_turn_it(roll):
    tilts = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.1, (50, 3)) * (1, 1, 0))
    tags = tilts * Rotation.from_euler("ZX", (-70, roll), degrees=True)
    assert np.angle(heading(tags), deg=True) == pytest.approx(-70)


def test_the_heading_turns_with_the_observer():
    tags = Rotation.from_quat(np.random.default_rng(1).normal(size=(200, 4)))
    assert heading(Rotation.from_euler("z", 1.1) * tags) == pytest.approx(
        heading(tags) * np.exp(1.1j)
    )
