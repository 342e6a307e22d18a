import numpy as np

from smc_localization.estimators.mapper.drawing import Pen, drawn_by_each
from smc_localization.maps.tiles import SIDE, Tiles, inherit_tiles
from smc_localization.models.contour import POINT

PARTICLES = 5


def surfaces(tiles, particle):
    found = set()
    for page in range(1, tiles.state[0]["pages"]):
        cells = tiles.evidence[tiles.table[page, particle]].reshape(SIDE, SIDE)
        found |= set(map(tuple, np.argwhere(cells.T > 0) + tiles.corners[page] * SIDE))
    return found


def test_shared_tiles_behave_like_whole_copies_and_none_leaks():
    random, tiles = np.random.default_rng(0), Tiles.empty(1.0, PARTICLES)
    copies = [set() for _ in range(PARTICLES)]
    everyone, point = np.arange(PARTICLES), np.zeros(1, POINT)
    for step in range(150):
        cells = random.integers(-70, 70, (PARTICLES, 2)) + (step % 2) * np.array([-(10**7), 10**6])
        poses = np.column_stack([cells + 0.5, np.zeros(PARTICLES)])
        tiles = drawn_by_each(tiles, point, poses, everyone, Pen(True, 0), step, 1)
        copies = [own | {tuple(cell)} for own, cell in zip(copies, cells, strict=True)]
        if step % 3 == 0:
            ancestors = random.integers(PARTICLES, size=PARTICLES)
            inherit_tiles(tiles, ancestors, np.zeros(PARTICLES, np.int64))
            copies = [copies[k] for k in ancestors]
    assert [surfaces(tiles, k) for k in range(PARTICLES)] == copies
    assert tiles.tile_count == len(set(tiles.table[: tiles.state[0]["pages"]].ravel()) - {0})
    assert tiles.tile_count < 2 * tiles.state[0]["pages"]


def test_threads_draw_what_one_does_and_keep_the_count_of_readers():
    count, results = 64, []
    for threads in (1, 2):
        random, tiles = np.random.default_rng(0), Tiles.empty(0.1, count)
        for step in range(12):
            points = np.zeros(300, POINT)
            points["x"], points["y"] = random.uniform(-15.0, 15.0, (2, len(points)))
            poses = random.normal((2.0 * step, 0.0, 0.0), 0.3, (count, 3))
            pen, everyone = Pen(True, 4), np.arange(count)
            tiles = drawn_by_each(tiles, points, poses, everyone, pen, step, threads)
            inherit_tiles(tiles, random.integers(count, size=count), np.zeros(count, np.int64))
        pages = np.lexsort(tiles.corners[1 : tiles.state[0]["pages"]].T) + 1
        used, readers = np.unique(tiles.table[pages], return_counts=True)
        assert (tiles.readers[used] == readers)[used > 0].all()
        assert tiles.tile_count == (used > 0).sum()
        results.append(tiles.evidence[tiles.table[pages]])
    assert np.array_equal(*results)
