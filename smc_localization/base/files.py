"""Reading users' text files, and writing files so that a crash never leaves half of one."""

import os
import re
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from smc_localization.base.errors import InputError


def read_text(path: Path, what: str) -> str:
    """Return the text of a file; `what` names it in the error."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {what} {path}: it is not UTF-8 text") from error


def parse_yaml(text: str, what: str) -> Any:
    """Return the value of a YAML document; `what` names it in the error."""
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:  # the latter from what looks like a date
        cause = re.sub(r"\s+", " ", getattr(error, "problem", None) or str(error))
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{what} is not valid YAML{where}: {cause}") from error


def make_folder(path: Path) -> None:
    """Create a folder and its parents, or say why that cannot be done."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {path}: {error.strerror}") from error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` by `content`. A reader sees the whole old file or the whole new one."""
    make_folder(path.parent)
    draft = path.parent / f".smc-{uuid.uuid4().hex}"
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):  # gone already, or never made
            draft.unlink()
