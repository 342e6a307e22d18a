"""Occupancy grids as Nav2's map server stores them: a YAML file and the image that it names."""

import glob
import io
import math
import os
import warnings
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from smc_localization.base.errors import InputError, SettingError
from smc_localization.base.files import read_text, write_atomically
from smc_localization.base.paths import user_path
from smc_localization.base.yaml_files import LARGEST_FILE, Keys, parse_yaml
from smc_localization.maps.grid import (
    FREE,
    MOST_CELLS,
    OCCUPIED,
    UNKNOWN,
    OccupancyGrid,
    check_size,
)

_MODES = ("trinary", "scale", "raw")
# map_saver's, and what stands in for a key that a file leaves out. With a free_thresh of 0.25
# the grey of unknown space would read as free.
_DEFAULTS = {"mode": "trinary", "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}
_BLACK, _GREY, _WHITE = 0, 205, 254
_SAVED_AS_FREE, _SAVED_AS_OCCUPIED = 25, 65  # per cent: at most, and at least


class ImageError(InputError):
    """The YAML file is sound, but its image is not."""


def read_grid(path: Path) -> OccupancyGrid:
    """Return the map that a YAML file describes."""
    if path.suffix.lower() in (".pgm", ".png", ".bmp"):
        raise InputError(f"{path} is a map's image: give the YAML file that names it")
    document = parse_yaml(read_text(path, "the map", LARGEST_FILE).expandtabs(), str(path))
    given = document if isinstance(document, Keys) else Keys()
    if missing := [key for key in ("image", "resolution", "origin") if given.get(key) is None]:
        raise InputError(f"{path} does not describe a map: it has no {', '.join(missing)}")
    keys = _DEFAULTS | given
    try:
        for key in given.overruled:  # Nav2 would take the first, and other programs the last
            raise SettingError(f"{key} is given twice", key)
        if not isinstance(keys["origin"], list) or len(keys["origin"]) != 3:
            raise SettingError(f"origin must be [x, y, yaw], not {keys['origin']!r}", "origin")
        x, y, yaw = (_number("origin", value) for value in keys["origin"])
        resolution, values = _number("resolution", keys["resolution"]), _cell_values(keys)
        grey, opaque = _read_image(path.parent / user_path(str(keys["image"])))
        cells = np.asarray(grey.point(values.view(np.uint8).tolist())).view(np.int8)[::-1].copy()
        if opaque is not None and str(keys["mode"]).lower() != "raw":
            cells[~opaque[::-1]] = UNKNOWN
        return OccupancyGrid(cells, resolution, (x, y, yaw))
    except InputError as error:
        line = given.lines.get(error.name) if isinstance(error, SettingError) else None
        raise type(error)(f"{path}{f', line {line}' if line else ''}: {error}") from error


def write_grid(path: Path, grid: OccupancyGrid) -> None:
    """Write a YAML file, and a trinary PNG of the same name beside it."""
    values, greys = np.arange(256, dtype=np.uint8).view(np.int8), np.full(256, _GREY)
    greys[(values >= FREE) & (values <= _SAVED_AS_FREE)] = _WHITE
    greys[values >= _SAVED_AS_OCCUPIED] = _BLACK
    grey = Image.fromarray(grid.cells[::-1].astype(np.uint8)).point(greys.tolist())
    image, encoded = path.with_suffix(".png"), io.BytesIO()
    grey.save(encoded, "PNG", compress_type=zlib.Z_RLE)  # maps are runs
    # An older map's origin does not suit this image. So that a crash never leaves them paired,
    # the YAML file names a copy while the image is being replaced.
    # A crash may have left it naming an earlier copy, so each has a name of its own.
    copy = path.with_suffix(f".saving-{zlib.crc32(encoded.getvalue()):08x}.png")
    place = {"resolution": float(grid.resolution), "origin": [float(v) for v in grid.origin]}
    for each in (copy, image) if os.path.lexists(path) else (image,):
        write_atomically(each, encoded.getvalue(), stands_for=image)
        keys = {"image": each.name, **place, **_DEFAULTS}
        text = yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, allow_unicode=True)
        write_atomically(path, text)
    for each in path.parent.glob(f"{glob.escape(path.stem)}.saving-????????.png"):
        with suppress(OSError):  # the map is saved all the same
            each.unlink()


def _number(key: str, value: Any) -> float:
    try:
        number = float(value)  # YAML reads 5e-2 as text
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise SettingError(f"{key} must be a number, not {value!r}", key)
    return number


def _cell_values(keys: dict[str, Any]) -> NDArray[np.int8]:
    """Return the cell that each of the 256 greys stands for."""
    mode, grey = str(keys["mode"]).lower(), np.arange(256)
    if mode not in _MODES:
        raise SettingError(f"mode must be one of {', '.join(_MODES)}, not {keys['mode']!r}", "mode")
    if mode == "raw":
        return np.where(grey <= OCCUPIED, grey, UNKNOWN).astype(np.int8)
    free, occupied = (_number(key, keys[key]) for key in ("free_thresh", "occupied_thresh"))
    if not 0.0 <= free <= occupied <= 1.0:
        raise SettingError(
            f"free_thresh ({free:g}) and occupied_thresh ({occupied:g}) must lie from 0 to 1, "
            "in that order",
            "free_thresh" if 0.0 <= occupied <= 1.0 else "occupied_thresh",
        )
    chance = (grey if _number("negate", keys["negate"]) else 255 - grey) / 255
    scaled = np.rint(OCCUPIED * (chance - free) / max(occupied - free, 1e-9))
    between = scaled if mode == "scale" else UNKNOWN
    decided = [chance >= occupied, chance <= free]
    return np.select(decided, [OCCUPIED, FREE], between).astype(np.int8)


def _read_image(path: Path) -> tuple[Image.Image, NDArray[np.bool_] | None]:
    """Return an image in 8-bit grey and, if it has transparency, where it is opaque."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # we have a limit
            with Image.open(path) as image:
                check_size(image.height, image.width)
                return _in_grey(image)
    except Image.DecompressionBombError as error:
        raise ImageError(f"its image {path} has more than {MOST_CELLS:,} cells") from error
    except (OSError, ValueError, SyntaxError) as error:  # Pillow raises each for a damaged file
        cause = getattr(error, "strerror", None) or "it is damaged, or not an image"
        raise ImageError(f"cannot read its image {path}: {cause}") from error


def _in_grey(image: Image.Image) -> tuple[Image.Image, NDArray[np.bool_] | None]:
    if image.mode.startswith("I"):  # 16 bits
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)), None
    opaque = None
    if image.mode.endswith("A") or "transparency" in image.info:
        image = image.convert("RGBA")
        opaque = np.asarray(image.getchannel("A")) == 255
    if image.mode in ("1", "L"):
        return image.convert("L"), opaque
    return image.convert("RGB").convert("L", (1 / 3, 1 / 3, 1 / 3, 0.0)), opaque
