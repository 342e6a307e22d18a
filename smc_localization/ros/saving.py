"""Saving a map without holding up the filter, and without losing another map."""

import math
import os
import time
from collections.abc import Callable
from concurrent import futures
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from smc_localization.base.errors import InputError
from smc_localization.base.paths import user_path
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.saving import SavingParameters

# One thread, so that saves happen in order. Python waits for it at exit.
WORKER = futures.ThreadPoolExecutor(1, thread_name_prefix="save")
_REST = 5.0  # times as long as a chore took, before it is done again

Writer = Callable[[Path], None]
_Mark = tuple[int, int]  # what changes when anyone writes a file: its time and its size


class NoMapError(InputError):
    """There is nothing to save yet."""


class Chore:
    """Work that is repeated when the map has changed, and less often the longer it takes."""

    def __init__(self, began: float) -> None:
        self.revision = 0  # of the map, when it was last done
        self._began, self._took = began, 0.0
        self._job: futures.Future[None] | None = None

    def is_due(self, revision: int, period: float) -> bool:
        """Say whether to start, for a map of this revision."""
        is_idle = self._job is None or self._job.done()
        rest = max(period, _REST * self._took)
        return is_idle and revision != self.revision and time.monotonic() - self._began >= rest

    def start(self, work: Callable[[], None]) -> None:
        """Do the work in the background."""

        def timed() -> None:
            self._began = time.monotonic()
            work()
            self._took = time.monotonic() - self._began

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
        self._files, self._chore = MapFiles(companion), Chore(time.monotonic())
        self._told = ""

    def saving(self) -> Callable[[], Path]:
        """Return the work of saving the map as it is now."""
        settings, revision, finish = self._settings(), self._revision(), self._snapshot()

        def save() -> Path:
            path = self._files.save(settings, finish())
            self._chore.revision = revision
            return path

        return save

    def keep_up(self) -> None:
        """Start a save, if one is due."""
        is_due = partial(self._chore.is_due, self._revision())
        if is_due(0.0) and is_due(self._settings().save_period or math.inf):  # settings are slow
            self._chore.start(partial(self._save_unasked, self.saving()))

    def save_the_rest(self) -> None:
        """Start the last save, unless saving is only on request."""
        if self._revision() != self._chore.revision and self._settings().save_period:
            self._chore.start(partial(self._save_unasked, self.saving()))

    def _save_unasked(self, save: Callable[[], Path]) -> None:
        try:
            news = f"saved the map to {save()}, as it will be from now on"
        except NoMapError:
            return
        except Exception as error:  # whatever went wrong, the map in memory must live on
            self._log.error(news := f"the map was not saved: {cause_of(error)}")
        else:
            if news != self._told:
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
            path = await in_background(node.executor, save)
        except Exception as error:  # whatever went wrong, the map in memory must live on
            node.get_logger().error(f"the map was not saved: {cause_of(error)}")
            return Trigger.Response(success=False, message=cause_of(error))
        node.get_logger().info(f"saved the map to {path}")
        return Trigger.Response(success=True, message=str(path))

    # It outlives cleanup, because a save that is under way still has to be answered.
    # In the default group, no scan would be taken until the service had answered.
    node.create_service(Trigger, "~/save_map", answer, callback_group=ReentrantCallbackGroup())


async def in_background(executor: Executor, work: Callable[[], Any]) -> Any:
    """Return what `work` returns, or raise what it raises, while other callbacks run."""
    done = Future(executor=executor)
    job = WORKER.submit(work)
    job.add_done_callback(lambda _: executor.create_task(done.set_result, True))
    await done
    return job.result()
