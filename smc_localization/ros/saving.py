"""Saving a map without holding up the filter, and without losing another map."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from os.path import lexists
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

# One thread, so that saves happen in order. Python waits for it at exit.
WORKER = ThreadPoolExecutor(1, thread_name_prefix="save")


class MapFiles:
    """Chooses the files for one map. It may replace those that it chose before, and no others."""

    def __init__(self, companion: str = "") -> None:
        """`companion` is the suffix of a second file of the same name, if the map has one."""
        self._companion = companion
        self._own: set[Path] = set()

    def save(self, wanted: Path, replace: bool, write: Callable[[Path], None]) -> Path:
        """Write to `wanted`, or if that is taken to NAME-2, NAME-3 and so on; return which."""
        path, numbers = wanted, count(2)
        while not replace and self._is_taken(path):
            path = wanted.parent / f"{wanted.stem}-{next(numbers)}{wanted.suffix}"
        write(path)
        self._own.add(path)
        return path

    def _is_taken(self, path: Path) -> bool:
        files = path, path.with_suffix(self._companion or path.suffix)
        return path not in self._own and any(map(lexists, files))


def wanted_file(save_path: str) -> Path:
    """Return the file that the parameter names."""
    wanted = user_path(save_path).absolute()
    if wanted.is_dir():
        raise InputError(f"save_path must name a file, but {wanted} is a folder")
    return wanted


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
