"""Which file a node's map goes to, so that no other map is lost."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path

from smc_localization.base.errors import InputError
from smc_localization.base.paths import user_path
from smc_localization.pipeline.saving import SavingParameters

Writer = Callable[[Path], None]
_Mark = tuple[int, int]  # what changes when anyone writes a file: its time and its size


class MapFiles:
    """Chooses the files for one map. It may replace those that are as it left them, no others."""

    def __init__(self, companion: str = "") -> None:
        """`companion` is the suffix of a second file of the same name. The first is then YAML."""
        self._companion = companion
        self._left: dict[Path, _Mark] = {}

    def save(self, settings: SavingParameters, write: Writer) -> Path:
        """Write to `save_path`, or if that is taken to NAME-2, NAME-3 and so on; return which."""
        wanted, numbers = user_path(settings.save_path).absolute(), count(2)
        if wanted.is_dir():
            raise InputError(f"save_path must name a file, but {wanted} is a folder")
        if self._companion and wanted.suffix.lower() not in (".yaml", ".yml"):
            wanted = wanted.with_name(f"{wanted.name}.yaml")  # a bare name, as map_saver takes
        path = wanted
        while not settings.replace_map and self._is_taken(path):
            path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
        before = self._marks(path)
        try:
            write(path)
        finally:  # one of two files may have been written
            self._left.update(self._marks(path).items() - before.items())
        return path

    def _is_taken(self, path: Path) -> bool:
        return not self._marks(path).items() <= self._left.items()

    def _marks(self, path: Path) -> dict[Path, _Mark]:
        files = path, path.with_suffix(self._companion or path.suffix)
        found = {file: file.lstat() for file in files if os.path.lexists(file)}
        return {file: (status.st_mtime_ns, status.st_size) for file, status in found.items()}
