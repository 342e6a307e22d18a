from pathlib import Path

import numpy as np
import pytest

from smc_localization.maps.grid_file import read_grid
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.world import Rays, World

NOBODY = np.zeros((0, 4))


def fan(angles, reach=50.0):
    return Rays(np.zeros(len(angles)), np.zeros(len(angles)), np.array(angles, float), reach)


def slow_range(x, y, angle, world, reach):
    origin, ray = np.array([x, y]), np.array([np.cos(angle), np.sin(angle)])
    hits = []
    for *centre, radius, _ in world.circles:
        offset = origin - centre
        roots = np.roots([1, 2 * ray @ offset, offset @ offset - radius**2])
        hits += [roots.real.min()] if np.isreal(roots).all() else []
    for segment in world.segments:
        start, end = segment[:2], segment[2:4]
        distance, share = np.linalg.solve(np.column_stack([ray, start - end]), start - origin)
        hits += [distance] if 0 <= share <= 1 else []
    return min((hit for hit in hits if 0 < hit <= reach), default=np.inf)


@pytest.mark.parametrize(("seed", "span"), [(0, 3.0), (1, 2 * np.pi), (2, 6.5), (3, 0.5)])
def test_moving_fan_agrees_with_trying_every_ray_on_every_shape(seed, span):
    random = np.random.default_rng(seed)
    world = World(
        random.uniform((-12, -12, 0.05, 1), (12, 12, 1.0, 9), (25, 4)),
        random.uniform(-20, 20, (5, 5)),
    )
    x, y = np.linspace(0, 0.8, 120), np.linspace(0, -0.5, 120)
    angles = random.uniform(-6, 6) + np.linspace(0, span, 120)
    ranges, _, _ = world.cast(Rays(x, y, angles, 11.0), NOBODY)
    expected = [slow_range(*ray, world, 11.0) for ray in zip(x, y, angles, strict=True)]
    assert np.isfinite(ranges).any()
    np.testing.assert_allclose(ranges, expected, atol=1e-7)


def test_nearest_surface_gives_brightness_and_incidence():
    world = World(np.array([[3.0, 0, 0.5, 200]]), np.array([[5.0, -20, 5, 20, 60]]))
    ranges, brightness, incidence = world.cast(fan([0, np.pi / 3, np.pi]), NOBODY)
    np.testing.assert_allclose(ranges, [2.5, 10, np.inf])
    np.testing.assert_allclose(brightness, [200, 60, 0])
    np.testing.assert_allclose(incidence, [1, 0.5, 0])


def test_no_ray_slips_through_the_joint_of_two_pieces():
    world = World(NOBODY, np.array([[5.0, -10, 5, 10, 60]]))
    ranges, _, _ = world.cast(fan(np.arctan2(np.arange(-7.5, 8, 2.5), 5)), NOBODY)
    assert np.isfinite(ranges).all()


def test_a_visitor_hides_what_is_behind_it_in_an_otherwise_empty_world():
    world = World(NOBODY, np.zeros((0, 5)))
    assert world.cast(fan([0, 1]), NOBODY)[0].tolist() == [np.inf, np.inf]
    assert world.cast(fan([0, 1]), np.array([[2.0, 0, 0.5, 1]]))[0].tolist() == [1.5, np.inf]


def test_the_shipped_map_is_the_warehouse_before_a_third_of_its_loads_changed():
    scene = scene_named("warehouse")
    shipped = read_grid(Path(__file__).parents[2] / "maps" / "warehouse.yaml")
    assert np.array_equal(shipped.cells, scene.grid.cells)
    assert shipped.origin == scene.grid.origin
    columns, rows = shipped.to_cells(scene.route.poses[:, :2]).astype(int).T
    assert not shipped.cells[rows, columns].any()
    then, now = ({tuple(row) for row in w.segments.tolist()} for w in (scene.mapped, scene.world))
    loads = {side for side in then if side[4] == 55}
    assert 0.25 < len(loads - now) / len(loads) < 0.36
    assert 0.35 < len(now - then) / len(loads - now) < 0.65
