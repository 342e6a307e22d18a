import os
import threading

import pytest

from smc_localization.base.threads import TILE, over_tiles


def shares(count, threads):
    calls = []
    over_tiles(lambda log, *span: log.append((*span, threading.get_ident())), count, threads, calls)
    return sorted(calls)


@pytest.mark.parametrize("count", [0, 1, TILE, 4 * TILE - 1, 4 * TILE, 5 * TILE + 7, 100_000])
@pytest.mark.parametrize("threads", [0, 1, 2, 64])
def test_whole_tiles_cover_every_particle_once(count, threads):
    calls = shares(count, threads)
    assert [k for start, stop, _ in calls for k in range(start, stop)] == list(range(count))
    assert all(start % TILE == 0 for start, _, _ in calls)


def test_threads_are_used_only_when_allowed_and_worthwhile():
    assert shares(100_000, 1) == [(0, 100_000, threading.get_ident())]
    assert shares(TILE, 0) == [(0, TILE, threading.get_ident())]
    used = {thread for _, _, thread in shares(100_000, 2)}
    assert len(used) == min(2, len(os.sched_getaffinity(0)))


def test_an_error_in_any_share_reaches_the_caller():
    def work(start, stop):
        if stop == 100_000:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        over_tiles(work, 100_000, 0)
