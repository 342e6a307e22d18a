"""Saving a map without holding up the filter, and without losing another map."""

import math
import os
import time
from collections.abc import Callable
from concurrent import futures
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from smc_localization.base.errors import InputError
from smc_localization.base.paths import user_path
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.saving import SavingParameters
from smc_localization.ros.process import wall_timer

# One thread, so that saves happen in order. Python waits for it at exit.
WORKER = futures.ThreadPoolExecutor(1, thread_name_prefix="save")
_REST = 5.0  # times as long as a chore took, before it is done again
_POLL_PERIOD = 0.02  # seconds
_LEAST_WAY = 2.0  # metres from the start, before a map may replace another unasked

Writer = Callable[[Path], None]
_Mark = tuple[int, int]  # what changes when anyone writes a file: its time and its size


class NoMapError(InputError):
    """There is nothing to save yet."""


class Chore:
    """Work that is repeated when the map has changed, and less often the longer it takes."""

    def __init__(self, began: float | None = None) -> None:
        """The first period runs from `began`, or else from the map's first change."""
        self.revision = 0  # of the map, when it was last done
        self._began, self._took = began, 0.0
        self._job: futures.Future[None] | None = None

    def is_due(self, revision: int, period: float) -> bool:
        """Say whether to start, for a map of this revision."""
        if revision == self.revision:
            return False
        if self._began is None:
            self._began = time.monotonic()
        is_idle = self._job is None or self._job.done()
        rest = max(period, _REST * self._took)
        return is_idle and time.monotonic() - self._began >= rest

    def start(self, work: Callable[[], None]) -> None:
        """Do the work in the background."""

        def timed() -> None:
            self._began = began = time.monotonic()
            work()
            self._took = time.monotonic() - began

        self._job = WORKER.submit(timed)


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
                self.failure = f"the map was not saved: {cause_of(error)}"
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


def cause_of(error: Exception) -> str:
    """Return an error as the log and a service's answer give it."""
    return str(error) if isinstance(error, InputError) else repr(error)


def add_save_service(node: Node, prepare: Callable[[], Callable[[], Path] | None]) -> None:
    """Serve ~/save_map. `prepare` returns the work that saves, or None if it is not configured."""

    async def answer(request: Message, response: Message) -> Message:
        if not (save := prepare()):
            return Trigger.Response(success=False, message="the node is not configured")
        try:
            path = await _in_background(node, save)
        except Exception as error:  # whatever went wrong, the map in memory must live on
            node.get_logger().error(f"the map was not saved: {cause_of(error)}")
            return Trigger.Response(success=False, message=cause_of(error))
        node.get_logger().info(f"saved the map to {path}")
        return Trigger.Response(success=True, message=str(path))

    # It outlives cleanup, because a save that is under way still has to be answered.
    # In the default group, no scan would be taken until the service had answered.
    node.create_service(Trigger, "~/save_map", answer, callback_group=ReentrantCallbackGroup())


async def _in_background(node: Node, work: Callable[[], Path]) -> Path:
    """Return what `work` returns, or raise what it raises, while other callbacks run."""
    done, job = Future(executor=node.executor), WORKER.submit(work)

    def poll() -> None:
        if job.done() and not done.done():
            done.set_result(True)

    # In a group of its own, so that the executor has turns until the answer is out.
    timer = wall_timer(node, _POLL_PERIOD, poll, ReentrantCallbackGroup())
    await done
    node.destroy_timer(timer)
    return job.result()
