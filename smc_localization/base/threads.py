"""The one thread pool. Kernels run on it over tiles of particles.

Its threads sleep until there is work. Whoever is done takes over what the others have not begun,
so a core that is busy or slow to wake holds nobody up.
"""

import os
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from queue import SimpleQueue
from threading import Lock, Thread

TILE = 256
_CORES = len(os.sched_getaffinity(0))
_LEAST_SHARE = 100_000  # nanoseconds of work for a thread; waking it takes a third of that
_LEAST_RUN = 150_000  # nanoseconds: shorter ones would queue for the interpreter's lock


def keep_blas_on_one_thread() -> None:
    """For a program of ours, before it imports numpy. The processes that it starts follow it.

    BLAS's own threads know nothing of `threads`, and spin on every core after each small solve.
    """
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def over_tiles(
    work: Callable[..., None],
    count: int,
    threads: int,
    *arguments: object,
    nanoseconds: float,
    tile: int = TILE,
) -> None:
    """Call `work(*arguments, start, stop)` on runs of whole tiles that cover range(count).

    threads: caps the cores used; 0 allows all.
    nanoseconds: roughly what one of the `count` items takes. It decides how many threads pay.
    """
    tiles = -(-count // tile)
    workers = min(threads or _CORES, _CORES, tiles, int(count * nanoseconds / _LEAST_SHARE))
    if workers <= 1:
        work(*arguments, 0, count)
        return
    edges = [min(tiles * worker // workers * tile, count) for worker in range(workers + 1)]
    shares = [_runs(*span, tile, _LEAST_RUN / nanoseconds) for span in pairwise(edges)]
    job, jobs = _Job(partial(work, *arguments), shares), _pool()
    for worker in range(1, workers):
        jobs.put((job, worker))
    job.work_as(0)
    job.wait()


def _runs(start: int, stop: int, tile: int, least: float) -> deque[tuple[int, int]]:
    """Cut a share into ever shorter runs, so that all threads end at about the same time."""
    edges = [start]
    while (half := (stop - edges[-1]) // (2 * tile) * tile) >= least:
        edges.append(edges[-1] + half)
    return deque(pairwise([*edges, stop]))


class _Job:
    """Each worker has a share of runs, which keeps the same particles in the same core's cache."""

    def __init__(self, work: Callable[[int, int], None], shares: list[deque[tuple[int, int]]]):
        self._work, self._shares = work, shares
        self._busy = [Lock() for _ in shares]
        self._errors: list[BaseException] = []

    def work_as(self, worker: int) -> None:
        with self._busy[worker]:
            try:
                self._drain(self._shares[worker].popleft)
                for share in self._shares:
                    self._drain(share.pop)
            except BaseException as error:
                self._errors.append(error)

    def wait(self) -> None:
        """Wait for the runs that have begun. A worker that comes later finds none left."""
        for busy in self._busy:
            with busy:
                pass
        if self._errors:
            raise self._errors[0]

    def _drain(self, take: Callable[[], tuple[int, int]]) -> None:
        while not self._errors:
            try:
                run = take()
            except IndexError:
                return
            self._work(*run)


@cache
def _pool() -> SimpleQueue[tuple[_Job, int]]:
    jobs: SimpleQueue[tuple[_Job, int]] = SimpleQueue()

    def serve() -> None:
        while True:
            _Job.work_as(*jobs.get())

    for _ in range(_CORES - 1):
        Thread(target=serve, name="smc", daemon=True).start()
    return jobs


os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads
