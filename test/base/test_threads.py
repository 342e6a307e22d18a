import os
import threading

import pytest

from smc_localization.base.threads import TILE, over_tiles

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core")


def runs(count, threads, **options):
    calls = []

    def work(log, *span):
        log.append((*span, threading.get_ident()))

    over_tiles(work, count, threads, calls, **options)
    return sorted(calls)


@pytest.mark.parametrize("count", [0, 1, TILE, 4 * TILE - 1, 4 * TILE, 5 * TILE + 7, 100_000])
@pytest.mark.parametrize("threads", [0, 1, 2, 64])
@pytest.mark.parametrize(("nanoseconds", "tile"), [(0, TILE), (300, TILE), (1e6, 1), (1e6, 7)])
def test_whole_tiles_cover_every_particle_once(count, threads, nanoseconds, tile):
    calls = runs(count, threads, nanoseconds=nanoseconds, tile=tile)
    assert [k for start, stop, _ in calls for k in range(start, stop)] == list(range(count))
    assert all(start % tile == 0 for start, _, _ in calls)


def test_work_stays_in_one_piece_unless_threads_are_allowed_and_worthwhile():
    assert runs(100_000, 1, nanoseconds=1e3) == [(0, 100_000, threading.get_ident())]
    assert runs(100_000, 0, nanoseconds=1) == [(0, 100_000, threading.get_ident())]


@needs_two_cores
def test_a_few_costly_items_run_at_the_same_time():
    both, met = threading.Barrier(2, timeout=60), []
    over_tiles(lambda *_: met.append(both.wait()), 2, 2, nanoseconds=1e6, tile=1)
    assert sorted(met) == [0, 1]


@needs_two_cores
def test_a_thread_that_is_held_up_loses_the_rest_of_its_share():
    done, rest = [], threading.Event()

    def work(start, stop):
        if start == 0:
            assert rest.wait(60)
        done.append(start)
        if start == 1:
            rest.set()

    over_tiles(work, 4, 2, nanoseconds=1e6, tile=1)
    assert done.index(1) < done.index(0)


@pytest.mark.parametrize("faulty", [0, 99_999])
def test_an_error_in_any_share_reaches_the_caller(faulty):
    def work(start, stop):
        if start <= faulty < stop:
            raise IndexError

    with pytest.raises(IndexError):
        over_tiles(work, 100_000, 0, nanoseconds=1e3)
