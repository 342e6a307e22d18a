"""Which files make up a bag, and opening them."""

import re
from contextlib import ExitStack, suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from smc_localization.base.errors import InputError
from smc_localization.base.yaml_files import read_written_yaml
from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.bags.bag_file import BagFile
from smc_localization.offline.bags.compression import ZSTD_ERRORS, expanded
from smc_localization.offline.bags.mcap import McapFile
from smc_localization.offline.bags.ros1 import Ros1File
from smc_localization.offline.bags.sqlite import SqliteFile
from smc_localization.offline.damage import cut_short

_FORMATS = {".mcap": McapFile, ".db3": SqliteFile, ".bag": Ros1File}
_FILE = re.compile(r"[^.].*(\.mcap|\.db3|\.bag)(\.active|\.zstd)?", re.IGNORECASE)
_METADATA = "metadata.yaml"
_OVERLAP, _GAP = 2 * SECOND, 10 * SECOND  # at most, between two files of one recording


class Parts(NamedTuple):
    """The files of one bag that hold messages."""

    path: Path
    files: list[BagFile]
    warnings: list[str]


def open_parts(path: Path, cleanup: ExitStack) -> Parts:
    """Open a bag's folder, a file of one, or a folder that holds exactly one bag."""
    path, warnings = _locate(path), []
    listed = _listed(path) if path.is_dir() else [path]
    names = listed or _files_in(path)
    if not listed and any(_suffix(name) != ".bag" for name in names):
        warnings.append(f"{path} has no readable {_METADATA}, so its files were taken as they are")
    files: list[BagFile] = []
    for name in names:
        if not name.exists():
            warnings.append(f"{name} is missing, so the recording has a gap")
            continue
        file = _open(name, cleanup)
        if file.is_cut:
            warnings.append(cut_short(name))
        if file.counts():
            if files and not listed and not -_OVERLAP < _gap(files[-1], file) < _GAP:
                raise _several(path, names)
            files.append(file)
    if not files:
        raise InputError("; ".join([f"the recording {path} is empty", *warnings]))
    return Parts(path, files, warnings)


def cause_of(error: Exception) -> str:
    """Return what a reader, decompressor or decoder has raised, as the end of a sentence."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    text = "" if isinstance(error, LookupError) else text
    return " ".join(text.split()).rstrip(".")[:200] or "its data is not valid"


def _locate(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"there is no recording at {path}")
    if path.name == _METADATA:
        return path.parent
    if (path / _METADATA).exists() if path.is_dir() else _suffix(path):
        return path
    files = _files_in(path) if path.is_dir() else []
    folders = sorted(filter(_is_bag_folder, path.iterdir())) if path.is_dir() else []
    if len(folders) + bool(files) > 1:
        raise _several(path, [*folders, *files])
    if not folders and not files:
        raise InputError(
            f"{path} is not a recording: give a ROS 2 bag's folder, "
            f"a file that ends in {', '.join(_FORMATS)}, or a CARMEN log (.clf, .log)"
        )
    return path if files else folders[0]


def _several(folder: Path, bags: list[Path]) -> InputError:
    return InputError(f"{folder} holds several bags; name one of {', '.join(map(str, bags))}")


def _is_bag_folder(path: Path) -> bool:
    with suppress(OSError):  # a file, or such as lost+found
        return any(_suffix(file) in (".mcap", ".db3") for file in path.iterdir())
    return False


def _suffix(path: Path) -> str:
    """Return that of a file's format, or "" if it is no file of a bag."""
    return found[1].lower() if (found := _FILE.fullmatch(path.name)) else ""


def _listed(folder: Path) -> list[Path]:
    """Return the files that metadata.yaml names; none if it is missing or damaged."""
    with suppress(InputError, LookupError, TypeError):
        metadata = read_written_yaml(folder / _METADATA, _METADATA)
        names = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        files = [folder / PurePath(name).name for name in names]  # old ones name the folder
        if all(map(_suffix, files)) and any(file.exists() for file in files):
            return files
    return []


def _files_in(folder: Path) -> list[Path]:
    """Return the files in the order of the numbers in their names."""
    files = {path for path in folder.iterdir() if _suffix(path) and path.is_file()}
    files -= {Path(f"{path}.zstd") for path in files}  # it was being compressed
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def _gap(earlier: BagFile, later: BagFile) -> int:
    return later.span()[0] - earlier.span()[1]


def _open(path: Path, cleanup: ExitStack) -> BagFile:
    plain = path
    try:
        if path.suffix.lower() == ".zstd":
            plain = Path(cleanup.enter_context(TemporaryDirectory()), path.stem)
            _expand(path, plain)
        return _FORMATS[_suffix(path)](plain)
    except InputError:
        raise
    except Exception as error:  # as in Bag.messages
        raise InputError(f"cannot read the recording {path}: {cause_of(error)}") from error


def _expand(path: Path, plain: Path) -> None:
    with path.open("rb") as source:
        try:
            with plain.open("wb") as target, suppress(*ZSTD_ERRORS):  # the copy is cut short
                target.writelines(expanded(source, "zstd"))
        except OSError as error:
            raise InputError(
                f"cannot expand {path} into {plain.parent}: {error.strerror}; "
                "set TMPDIR to a folder with room for it"
            ) from error
