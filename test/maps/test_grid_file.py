import numpy as np
import pytest
from PIL import Image

from smc_localization.base.errors import InputError
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import ImageError, read_grid, write_grid

KEYS = "image: a map.png\nresolution: 0.05\norigin: [1.0, -2.0, 0.5]\n"
GREYS = np.array([[0, 60, 128], [205, 254, 255]], np.uint8)
TRINARY = [[-1, 0, 0], [100, 100, -1]]  # the image's last row is the grid's first


def read(folder, text=KEYS, image=None):
    (image or Image.fromarray(GREYS)).save(folder / "a map.png")
    (folder / "map.yaml").write_bytes(text.encode())
    return read_grid(folder / "map.yaml")


@pytest.mark.parametrize(
    ("more", "cells"),
    [
        ("", TRINARY),
        ("free_thresh: 0.25", [[0, 0, 0], [100, 100, -1]]),
        ("negate: true", [[100, 100, 100], [0, -1, -1]]),
        ("mode: scale\nfree_thresh: 0.2\noccupied_thresh: 0.8", [[0, 0, 0], [100, 94, 50]]),
        ("mode: raw\nnegate: 1", [[-1, -1, -1], [0, 60, -1]]),
    ],
)
def test_modes_follow_the_map_server(tmp_path, more, cells):
    assert read(tmp_path, KEYS + more).cells.tolist() == cells


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "I;16"])
def test_every_kind_of_image_gives_the_same_cells(tmp_path, mode):
    deep = Image.fromarray(GREYS.astype(np.uint16) * 257)
    image = deep if mode == "I;16" else Image.fromarray(GREYS).convert(mode)
    assert read(tmp_path, image=image).cells.tolist() == TRINARY


def test_what_is_transparent_is_unknown(tmp_path):
    image = Image.fromarray(np.dstack([GREYS, np.array([[254, 255, 255]] * 2, np.uint8)]))
    assert read(tmp_path, image=image).cells.tolist() == [[-1, 0, 0], [-1, 100, -1]]


def test_a_file_as_people_type_it(tmp_path):
    text = (
        "\ufeff# hall\r\nimage:\t'a map.png'\r\n\r\nresolution: 5e-2\r\norigin: [1, -2, .5] # m\r\n"
    )
    grid = read(tmp_path, text)
    assert (grid.resolution, grid.origin, grid.cells.tolist()) == (0.05, (1, -2, 0.5), TRINARY)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no image, resolution, origin"),
        (KEYS.replace("0.05", "0,05"), "line 2: resolution must be a number, not '0,05'"),
        (KEYS.replace("0.05", "0"), "line 2: a map's resolution must be from"),
        (KEYS.replace(", 0.5", ""), r"line 3: origin must be \[x, y, yaw\]"),
        (KEYS + "mode: binary", "line 4: mode must be one of"),
        (KEYS + "resolution: 0.1", "line 4: resolution is given twice"),
        (KEYS.replace("a map", "~nobody here/a"), "cannot read its image"),
        (KEYS + "occupied_thresh: 65", "line 4: .*must lie from 0 to 1"),
        (KEYS + "negate: [", "not valid YAML, line"),
    ],
)
def test_bad_keys_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"P5 9 9 255\nabc", "damaged"), (b"P5 90000 90000 255\n", "more than"), (None, "No such")],
)
def test_a_bad_image_is_told_from_bad_keys(tmp_path, content, message):
    if content:
        (tmp_path / "b.pgm").write_bytes(content)
    with pytest.raises(ImageError, match=message):
        read(tmp_path, KEYS.replace("a map.png", "b.pgm"))


def test_a_written_map_reads_back(tmp_path):
    cells = np.random.default_rng(0).choice(np.array([-1, 0, 100], np.int8), (7, 5))
    write_grid(tmp_path / "é.yaml", OccupancyGrid(cells, 0.03, (5e5, -1.25, 3.0)))
    grid = read_grid(tmp_path / "é.yaml")
    assert (grid.resolution, grid.origin) == (0.03, (5e5, -1.25, 3.0))
    assert np.array_equal(grid.cells, cells)


def test_public_maps_have_walls_and_open_space(data_folder):
    paths = sorted(data_folder.glob("maps/*/map.yaml"))
    assert len(paths) >= 12
    for path in paths:
        cells = read_grid(path).cells
        assert (cells == 0).mean() > 0.05, path
        assert (cells == 100).mean() > 0.004, path


def test_a_number_with_a_leading_zero_is_decimal_as_in_nav2(tmp_path):
    write_grid(path := tmp_path / "map.yaml", OccupancyGrid(np.zeros((2, 2), np.int8), 0.05))
    path.write_text("image: map.png\nresolution: 0.05\norigin: [-010, 060, 0]")
    assert read_grid(path).origin == (-10, 60, 0)


def test_a_failed_save_over_an_older_map_names_the_users_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    grid = OccupancyGrid(np.zeros((2, 2), np.int8), 0.05)
    write_grid(tmp_path / "office.yaml", grid)
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(InputError, match=r"cannot write \S+/office\.png: No space"):
        write_grid(tmp_path / "office.yaml", grid)
