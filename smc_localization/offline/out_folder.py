"""The folder that a command writes into, without loss of what a user has put there."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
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
_BLOCK = 1 << 20  # bytes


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


def maps_among(names: Collection[str]) -> list[str]:
    """Return those of some outputs that hold a map, each before its image."""
    return [name for name in _MAPS if name in names]


def spare_other_maps(folder: Path, names: Collection[str], remedy: str = "") -> None:
    """Refuse to replace a map, unless it is as an earlier run left it."""
    for file in (folder / name for name in maps_among(names)):
        if _is_users(file):
            raise InputError(
                f"{file} is another map and would be overwritten: choose another --out{remedy}"
            )


@contextmanager
def writing(folder: Path, names: Collection[str], warn: Callable[[str], None]) -> Iterator[None]:
    """Let the body write these files, and mark them, so that the next run may replace them.

    A user's own is set aside first, unless it is a map: `spare_other_maps` has their rule.
    """
    for name in names:
        if name not in _MAPS:
            set_aside(folder / name, warn)
    yield
    if own := [_mark(folder / name) for name in names]:
        others = [line for line in _marks(folder) if line.rpartition(" ")[2] not in names]
        write_atomically(folder / _MARKS, "".join(f"{line}\n" for line in others + own))


def set_aside(file: Path, warn: Callable[[str], None]) -> None:
    """Copy a file that was calibrated, edited or put there to a free name, and say so."""
    if _is_users(file):
        write_atomically(kept := free_name(file), b"".join(_blocks(file)))
        warn(f"{file} is to be replaced, so what it held is now in {kept}")


def free_name(file: Path, tag: str = "") -> Path:
    """Return the first numbered name beside a file that is free, and whose image's is too."""
    names = (file.with_stem(f"{file.stem}{tag}-{number}") for number in count(1))
    return next(n for n in names if not any(map(os.path.lexists, (n, n.with_suffix(".png")))))


def remove_own(file: Path) -> None:
    """Remove a file, if it is as a run left it."""
    if not _is_users(file):
        file.unlink(missing_ok=True)


@contextmanager
def naming_leftovers(
    folder: Path, inputs: Iterable[Path], tell: Callable[[str], None]
) -> Iterator[None]:
    """Once the body has written any output, name those of other runs that are beside it.

    What the command reads is exempt.
    """
    before = _versions(folder)
    try:
        yield
    finally:
        after = _versions(folder)
        left = [name for name in after if after[name] == before.get(name)]
        stale = [name for name in left if not any(_is_part(folder / name, i) for i in inputs)]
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
    digest = hashlib.sha256()
    for block in _blocks(file):
        digest.update(block)
    return f"{digest.hexdigest()}  {file.name}"


def _marks(folder: Path) -> list[str]:
    file = folder / _MARKS
    return b"".join(_blocks(file)).decode("ascii", "replace").splitlines() if file.exists() else []


def _blocks(file: Path) -> Iterator[bytes]:
    try:
        with file.open("rb") as source:
            while block := source.read(_BLOCK):
                yield block
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
