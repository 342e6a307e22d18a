"""The tuned kernels against plain numpy."""

import numpy as np
import pytest

from smc_localization.estimators.mapper.drawing import Pen, Strokes, drawn
from smc_localization.estimators.mapper.matching import (
    CELL,
    MATCH,
    NARROW,
    WIDE,
    match,
    near_surfaces,
)
from smc_localization.estimators.mapper.search import _score
from smc_localization.geometry import planar
from smc_localization.maps.tiles import SEEN_THROUGH, SIDE, Tiles
from smc_localization.models.contour import POINT, contour_of
from smc_localization.models.scan import Scan


def grid_of(points, pose, pen):
    strokes = Strokes(points, np.array([[0, len(points)]]), np.array([pose], float))
    return drawn(Tiles.empty(CELL), strokes, pen)


def bare(places):
    points = np.zeros(len(places), POINT)
    points["x"], points["y"] = np.transpose(places)
    return points


@pytest.mark.parametrize("end", np.random.default_rng(0).uniform(-9.0, 9.0, (6, 2)))
def test_a_beam_clears_the_cells_along_it(end):
    start = np.array([-3.33, 0.48])
    tiles = grid_of(bare([end]), (*start, 0.0), Pen(surfaces=False, beams=1))
    pages = np.arange(1, tiles.state[0]["pages"])
    page, place = np.nonzero(tiles.evidence[tiles.table[pages, 0]] == SEEN_THROUGH)
    cells = tiles.corners[pages[page]] * SIDE + np.column_stack([place % SIDE, place // SIDE])
    steps = np.abs(end).max() / CELL
    expected = np.floor((start + np.outer(np.arange(int(steps + 0.3)) / steps, end)) / CELL)
    assert set(map(tuple, cells)) == set(map(tuple, expected))


def test_the_nearest_surface_is_found_across_the_edges_of_tiles():
    random = np.random.default_rng(0)
    lattice = np.mgrid[-20:20, -20:20].reshape(2, -1).T * 0.32
    posts = lattice + random.uniform(-0.04, 0.04, lattice.shape)
    asked, found = random.uniform(-6.0, 6.0, (3000, 2)), np.zeros(3000, bool)
    near_surfaces(grid_of(bare(posts), (0, 0, 0), Pen(True, 0)), 0, asked, found)
    distances = np.linalg.norm(asked[:, None] - posts, axis=2).min(axis=1)
    assert found.sum() > 100
    assert (found == (distances < 0.05))[np.abs(distances - 0.05) > 1e-4].all()


@pytest.mark.parametrize(("reach", "off"), [(NARROW, 0.06), (WIDE, 0.25)])
def test_a_match_finds_the_pose_at_which_a_room_was_drawn(reach, off):
    angles = np.radians(np.arange(0.0, 360.0, 0.5))
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    points = contour_of(Scan(rays / np.abs(rays / (4.0, 2.5)).max(axis=1, keepdims=True)))
    truth, result = np.array([3.1, -6.3, 0.7]), np.zeros(1, MATCH)
    result["pose"] = result["prior"] = truth + off * np.array([0.8, -0.6, 0.1])
    result["prior_information"] = np.eye(3)
    match(grid_of(points, truth, Pen(True, 1)), 0, points, 200, reach, result)
    assert np.abs(result["pose"][0] - truth).max() < 0.003
    assert result["fit"] > 0.95


def test_a_sweep_scores_each_shift_at_its_best_heading():
    random, centre, yaws = np.random.default_rng(0), np.array([20.3, 21.6]), np.arange(5) / 4
    raster, ends = random.integers(-2, 4, (60, 60), np.int8), random.uniform(-10, 10, (40, 2))
    best, best_yaws = np.full((7, 9), -np.inf), np.zeros((7, 9))
    _score(raster, ends, centre, yaws, np.zeros(best.shape, np.int16), best, best_yaws)
    cells = (centre + planar.rotated(ends, yaws[:, None])).astype(int)
    sums = np.array([sum(raster[y : y + 7, x : x + 9].astype(int) for x, y in c) for c in cells])
    assert (best == sums.max(axis=0)).all()
    assert (best_yaws == yaws[sums.argmax(axis=0)]).all()
