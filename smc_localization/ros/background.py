"""Work that must not hold up the filter."""

import time
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from smc_localization.base.errors import InputError
from smc_localization.ros.process import wall_timer

Result = TypeVar("Result")

# One thread, so that saves happen in order. Python waits for it at exit.
WORKER = futures.ThreadPoolExecutor(1, thread_name_prefix="save")
_REST = 5.0  # times as long as a chore took, before it is done again
_POLL_PERIOD = 0.02  # seconds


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


def cause_of(error: Exception) -> str:
    """Return an error as the log and a service's answer give it."""
    return str(error) if isinstance(error, InputError) else repr(error)


async def in_background(node: Node, work: Callable[[], Result]) -> Result:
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
