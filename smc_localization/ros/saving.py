"""When a node saves its map."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from rclpy.node import Node

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.saving import SavingParameters
from smc_localization.ros.background import Chore, cause_of
from smc_localization.ros.map_files import MapFiles, Writer

_LEAST_WAY = 2.0  # metres from the start, before a map may replace another unasked


class NoMapError(InputError):
    """There is nothing to save yet."""


class MapSaver:
    """Saves one map: on request, as it grows, and when it ends."""

    def __init__(
        self,
        node: Node,
        settings: Callable[[], SavingParameters],
        revision: Callable[[], int],
        snapshot: Callable[[], Callable[[], Writer]],
        companion: str = "",
    ) -> None:
        """`revision` counts the map's changes.

        `snapshot` copies the map, and returns the slow work that makes a writer of the copy.
        """
        self._log, self._settings = node.get_logger(), settings
        self._revision, self._snapshot = revision, snapshot
        self._files, self._chore = MapFiles(companion), Chore()
        self._start: Transform | None = None
        self._has_left_the_start = False
        self.failure = self._told = ""

    def note(self, pose: Transform) -> None:
        """Take a pose that is `tracking`."""
        self._start = self._start or pose
        self._has_left_the_start |= math.dist(self._start[:3], pose[:3]) >= _LEAST_WAY

    def saving(self, asked: bool = True) -> Callable[[], Path]:
        """Return the work of saving the map as it is now."""
        settings, revision, finish = self._settings(), self._revision(), self._snapshot()
        if not asked and not self._has_left_the_start:  # as when a node respawns on the charger
            settings = replace(settings, replace_map=False)

        def save() -> Path:
            try:
                path = self._files.save(settings, finish())
            except NoMapError:
                raise
            except Exception as error:
                self.failure = not_saved(error)
                raise
            self._chore.revision, self.failure = revision, ""
            return path

        return save

    def keep_up(self) -> None:
        """Start a save, if one is due."""
        if self._chore.is_due(self._revision(), self._settings().save_period or math.inf):
            self._save_later("as it will be from now on")

    def save_the_rest(self) -> None:
        """Start the last save, unless saving is only on request."""
        if self._revision() != self._chore.revision and self._settings().save_period:
            self._save_later("for the last time")

    def _save_later(self, remark: str) -> None:
        self._chore.start(partial(self._save_unasked, remark, self.saving(asked=False)))

    def _save_unasked(self, remark: str, save: Callable[[], Path]) -> None:
        try:
            news = f"saved the map to {save()}, {remark}"
        except NoMapError:
            return
        except Exception:  # whatever went wrong, the map in memory must live on
            news = self.failure
        if news != self._told and self.failure:
            self._log.error(news)
        elif news != self._told:
            self._log.info(news)
        self._told = news


def not_saved(error: Exception) -> str:
    """Return a failed save in words."""
    return f"the map was not saved: {cause_of(error)}"
