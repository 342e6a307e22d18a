"""The folder that a command writes into."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile

from smc_localization.base.errors import InputError
from smc_localization.base.files import make_folder

TRAJECTORY = "trajectory.tum"
SMOOTHED = "smoothed.tum"
DIAGNOSTICS = "diagnostics.csv"
LANDMARKS = "landmarks.json"
MAP, MAP_IMAGE = "map.yaml", "map.png"
PARAMETERS = "params.yaml"
REPORT = "report.html"
TRUTH = "truth.tum"
BAG = "bag"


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
    """Refuse to replace a map, unless it stands among the other files of an earlier run."""
    is_ours = all((folder / name).is_file() for name in names if name != REPORT)
    for file in (folder / name for name in (LANDMARKS, MAP, MAP_IMAGE) if name in names):
        if file.exists() and not is_ours:
            raise InputError(
                f"{file} is another map and would be overwritten: choose another --out, "
                "or add -p replace_map:=true"
            )
