"""Reading users' text files, and writing files so that a crash never leaves half of one."""

import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from smc_localization.base.errors import InputError

_DRAFT = ".smc-"
_ABANDONED = 60.0  # seconds since a draft was last written to


def read_text(path: Path, what: str, largest: int) -> str:
    """Return the text of a file of at most `largest` bytes; `what` names it in the error."""
    try:
        if path.stat().st_size > largest:
            raise ValueError(f"it has over {largest:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"cannot read {what} {path}: line {line} is not UTF-8 text; save the file as UTF-8"
        ) from error
    except ValueError as error:
        raise InputError(f"cannot read {what} {path}: {error}") from error


def make_folder(path: Path) -> None:
    """Create a folder and its parents, or say why that cannot be done."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {path}: {error.strerror}") from error


def write_atomically(
    path: Path, content: str | bytes | Iterable[str], stands_for: Path | None = None
) -> None:
    """Replace `path` by `content`. A reader sees the whole old file or the whole new one.

    stands_for: the file to name in an error, if `path` is only a step towards it.
    """
    make_folder(path.parent)
    _clear_drafts(path.parent)
    draft = path.parent / f"{_DRAFT}{uuid.uuid4().hex}"
    try:
        with draft.open("wb") as file:
            for part in [content] if isinstance(content, str | bytes) else content:
                # A path that is not UTF-8 brings characters that cannot be encoded.
                file.write(part.encode(errors="replace") if isinstance(part, str) else part)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        _keep_names(path.parent)
    except OSError as error:
        raise InputError(f"cannot write {stands_for or path}: {error.strerror}") from error
    finally:
        with suppress(OSError):  # gone already, or never made
            draft.unlink()


def _clear_drafts(folder: Path) -> None:
    """Remove what writers that were killed have left."""
    with suppress(OSError):  # another writer was quicker, or the write itself will say why
        for draft in folder.glob(_DRAFT + "[0-9a-f]" * 32):
            if abs(time.time() - draft.stat().st_mtime) > _ABANDONED:
                draft.unlink()


def _keep_names(folder: Path) -> None:
    """Make a new name outlast a power loss, and reach the disk before the next one."""
    with suppress(OSError):  # some file systems cannot; the file is whole all the same
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
