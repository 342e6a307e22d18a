"""Saving a map without holding up the filter, and without losing another map."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from os.path import lexists
from pathlib import Path
from typing import Any

from rclpy.executors import Executor
from rclpy.task import Future

# One thread, so that saves happen in order. Python waits for it at exit.
WORKER = ThreadPoolExecutor(1, thread_name_prefix="save")


class MapFiles:
    """Chooses the files for one map. It may replace those that it chose before, and no others."""

    def __init__(self) -> None:
        self._own: set[Path] = set()

    def save(self, wanted: Path, replace: bool, write: Callable[[Path], None]) -> Path:
        """Write to `wanted`, or if that is taken to NAME-2, NAME-3 and so on; return which."""
        path, numbers = wanted, count(2)
        while not replace and lexists(path) and path not in self._own:
            path = wanted.parent / f"{wanted.stem}-{next(numbers)}{wanted.suffix}"
        write(path)
        self._own.add(path)
        return path


async def in_background(executor: Executor, work: Callable[[], Any]) -> Any:
    """Return what `work` returns, or raise what it raises, while other callbacks run."""
    done = Future(executor=executor)
    job = WORKER.submit(work)
    job.add_done_callback(lambda _: executor.create_task(done.set_result, True))
    await done
    return job.result()
