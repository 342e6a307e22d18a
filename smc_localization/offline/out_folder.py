"""The folder that a command writes into, without loss of what a user has put there."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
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
SURVEY, GRID, GRID_IMAGE = "survey.csv", "warehouse.yaml", "warehouse.png"  # of simulated scenes
REPLAY = "replay"  # the folder for a calibration's estimator
_MAPS = LANDMARKS, MAP, MAP_IMAGE, SURVEY, GRID, GRID_IMAGE
_OUTPUTS = TRAJECTORY, SMOOTHED, DIAGNOSTICS, PARAMETERS, REPORT, *_MAPS, TRUTH, BAG, REPLAY
_MARKS = ".maps.sha256"  # tells the files that are as a command left them from a user's own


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


def spare_other_maps(folder: Path, names: Collection[str], remedy: str = "") -> None:
    """Refuse to replace a map, unless it is as an earlier run left it."""
    for file in (folder / name for name in _MAPS if name in names):
        if _is_users(file):
            raise InputError(
                f"{file} is another map and would be overwritten: choose another --out{remedy}"
            )


def note_own_maps(folder: Path, names: Collection[str]) -> None:
    """Record the maps and the smoothed path that a run has just written."""
    if own := [n for n in (*_MAPS, SMOOTHED) if n in names and (folder / n).exists()]:
        note_own(folder, own)


def note_own(folder: Path, names: Collection[str]) -> None:
    """Record files that a run has just written, so that the next may replace them."""
    others = [line for line in _marks(folder) if line.rpartition(" ")[2] not in names]
    lines = others + [_mark(folder / name) for name in names]
    write_atomically(folder / _MARKS, "".join(f"{line}\n" for line in lines))


def set_aside(file: Path) -> list[str]:
    """Copy a file that was calibrated, edited or put there to a name of its own, and say so."""
    if not _is_users(file):
        return []
    names = (file.with_stem(f"{file.stem}-{number}") for number in count(1))
    kept = next(name for name in names if not name.exists())
    write_atomically(kept, _content(file))
    return [f"{file} is replaced, and what it held is now in {kept}"]


def write_used_parameters(folder: Path, text: str) -> list[str]:
    """Write a replay's parameters, which the next may replace. Return any warning."""
    warnings = set_aside(folder / PARAMETERS)
    write_atomically(folder / PARAMETERS, text)
    note_own(folder, [PARAMETERS])
    return warnings


@contextmanager
def minding_leftovers(
    folder: Path, inputs: Iterable[Path], tell: Callable[[str], None]
) -> Iterator[None]:
    """Once the body has written any output, name those of other runs that are beside it.

    A smoothed path goes with the trajectory that it belongs to. What the command reads is exempt.
    """
    before = _versions(folder)
    try:
        yield
    finally:
        after = _versions(folder)
        left = [name for name in after if after[name] == before.get(name)]
        stale = [name for name in left if not any(_is_part(folder / name, i) for i in inputs)]
        if TRAJECTORY in after and TRAJECTORY not in left and SMOOTHED in stale:
            with suppress(OSError, InputError):  # then it is named
                if not _is_users(folder / SMOOTHED):
                    (folder / SMOOTHED).unlink()
                    stale.remove(SMOOTHED)
        if stale and len(left) < len(after):
            tell(f"smc: in {folder}, but not from this run: {', '.join(stale)}")


def _versions(folder: Path) -> dict[str, tuple[int, int]]:
    found = {name: (folder / name).lstat() for name in _OUTPUTS if os.path.lexists(folder / name)}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in found.items()}


def _is_part(output: Path, source: Path) -> bool:
    """Say whether an output is an input, the image of one, or the folder of one."""
    output, source = Path(os.path.realpath(output)), Path(os.path.realpath(source))
    return output in (source, source.parent, source.parent / f"{source.stem}.png")


def _is_users(file: Path) -> bool:
    return file.exists() and _mark(file) not in _marks(file.parent)


def _mark(file: Path) -> str:
    return f"{hashlib.sha256(_content(file)).hexdigest()}  {file.name}"


def _marks(folder: Path) -> list[str]:
    file = folder / _MARKS
    return _content(file).decode("ascii", "replace").splitlines() if file.exists() else []


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
