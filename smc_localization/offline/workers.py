"""Where independent runs are carried out: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from threading import Thread

from smc_localization.base.errors import InputError

_PATIENCE = 5.0  # seconds


@contextmanager
def workers(scheduler: str | None, most: int) -> Iterator[Executor | None]:
    """Yield the cluster at an address, or else up to `most` processes; 0 allows one a core."""
    if scheduler is not None:
        with _cluster(scheduler) as executor:
            yield executor
        return
    cores = len(os.sched_getaffinity(0))
    count = min(most or cores, cores)
    if count == 1:
        yield None
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _tie_to_parent) as pool:
        try:
            yield pool
        except BaseException:
            for worker in multiprocessing.active_children():  # or leaving would wait for them
                worker.kill()
            raise


def _tie_to_parent() -> None:
    """Let a worker end with its parent, even one that is killed, and leave Ctrl-C to it."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install distributed") from error
    if not address.strip():  # for which Dask would start a cluster of its own
        raise InputError("the scheduler's address is empty")
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            raise InputError(f"the Dask scheduler at {address} has no workers")
        yield client.get_executor()
