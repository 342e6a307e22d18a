"""The folder that a command writes into."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from smc_localization.base.errors import InputError
from smc_localization.base.files import make_folder, write_atomically

TRAJECTORY = "trajectory.tum"
SMOOTHED = "smoothed.tum"
DIAGNOSTICS = "diagnostics.csv"
LANDMARKS = "landmarks.json"
MAP, MAP_IMAGE = "map.yaml", "map.png"
PARAMETERS = "params.yaml"
REPORT = "report.html"
TRUTH = "truth.tum"
BAG = "bag"
_OWN_MAPS = ".maps.sha256"


def claim(folder: Path, names: Iterable[str], inputs: Mapping[Path, str]) -> None:
    """Make sure that files of these names can be written, and that none is one of the inputs.

    inputs: what each file that the command reads is, in words.
    """
    make_folder(folder)
    try:
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write in the folder {folder}: {error.strerror}") from error
    sources = {os.path.realpath(path): what for path, what in inputs.items()}
    for target in (folder / name for name in names):
        if what := sources.get(os.path.realpath(target)):
            raise InputError(f"{target} is {what} and would be overwritten: choose another --out")
        if target.is_dir():
            raise InputError(f"cannot write {target}: it is a folder")


def spare_other_maps(folder: Path, names: Collection[str]) -> None:
    """Refuse to replace a map, unless it is as an earlier run left it."""
    for name in _maps_among(folder, names):
        if _mark(folder / name) not in _marks(folder):
            raise InputError(
                f"{folder / name} is another map and would be overwritten: choose another --out, "
                "or add -p replace_map:=true"
            )


def note_own_maps(folder: Path, names: Collection[str]) -> None:
    """Record the maps that a run has just written, so that the next may replace them."""
    if own := _maps_among(folder, names):
        _note(folder, own)


def set_parameters_aside(folder: Path) -> list[str]:
    """Keep a parameter file that was calibrated or edited under another name, and say so."""
    file = folder / PARAMETERS
    if not file.exists() or _mark(file) in _marks(folder):
        return []
    names = (file.with_stem(f"{file.stem}-{number}") for number in count(1))
    kept = next(name for name in names if not name.exists())
    write_atomically(kept, file.read_bytes())
    return [f"{file} held other parameters than a replay's own; they are now in {kept}"]


def write_used_parameters(folder: Path, text: str) -> list[str]:
    """Write a replay's parameters, which the next may replace. Return any warning."""
    warnings = set_parameters_aside(folder)
    write_atomically(folder / PARAMETERS, text)
    _note(folder, [PARAMETERS])
    return warnings


def _note(folder: Path, own: list[str]) -> None:
    others = [line for line in _marks(folder) if line.rpartition(" ")[2] not in own]
    lines = others + [_mark(folder / name) for name in own]
    write_atomically(folder / _OWN_MAPS, "".join(f"{line}\n" for line in lines))


def _maps_among(folder: Path, names: Collection[str]) -> list[str]:
    return [n for n in (LANDMARKS, MAP, MAP_IMAGE) if n in names and (folder / n).exists()]


def _mark(file: Path) -> str:
    return f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}"


def _marks(folder: Path) -> list[str]:
    file = folder / _OWN_MAPS
    return file.read_text("ascii", "replace").splitlines() if file.exists() else []
