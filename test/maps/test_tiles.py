import numpy as np

from smc_localization.estimators.mapper.drawing import Pen, Strokes, drawn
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
    spans, point = np.full((PARTICLES, 2), (0, 1)), np.zeros(1, POINT)
    for step in range(150):
        cells = random.integers(-70, 70, (PARTICLES, 2)) + (step % 2) * np.array([-(10**7), 10**6])
        poses = np.column_stack([cells + 0.5, np.zeros(PARTICLES)])
        tiles = drawn(tiles, Strokes(point, spans, poses, np.arange(PARTICLES)), Pen(True, 0), step)
        copies = [own | {tuple(cell)} for own, cell in zip(copies, cells, strict=True)]
        if step % 3 == 0:
            ancestors = random.integers(PARTICLES, size=PARTICLES)
            inherit_tiles(tiles, ancestors, np.zeros(PARTICLES, np.int64))
            copies = [copies[k] for k in ancestors]
    assert [surfaces(tiles, k) for k in range(PARTICLES)] == copies
    assert tiles.tile_count == len(set(tiles.table[: tiles.state[0]["pages"]].ravel()) - {0})
    assert tiles.tile_count < 2 * tiles.state[0]["pages"]
