"""The one thread pool. Kernels run on it over tiles of particles."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

TILE = 256
# Below this many particles a thread, handing over takes longer than it saves.
_SMALLEST_SHARE = 2 * TILE
_CORES = len(os.sched_getaffinity(0))
_POOL = ThreadPoolExecutor(_CORES, thread_name_prefix="smc")


def over_tiles(work: Callable[..., None], count: int, threads: int, *arguments: object) -> None:
    """Call `work(*arguments, start, stop)` on runs of whole tiles that cover range(count).

    `threads` caps the cores used; 0 allows all.
    """
    workers = min(threads or _CORES, _CORES, count // _SMALLEST_SHARE)
    if workers <= 1:
        work(*arguments, 0, count)
        return
    edges = [round(count * worker / workers / TILE) * TILE for worker in range(workers)]
    own, *others = pairwise([*edges, count])
    jobs = [_POOL.submit(work, *arguments, *span) for span in others]
    work(*arguments, *own)
    for job in jobs:
        job.result()
