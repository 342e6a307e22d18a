"""The rows that say what a second thread gains, and what allowing it costs."""

import os
import time
from collections.abc import Callable, Iterator

from benchmarks.figure import Figure, Target

# Given the number of threads, it prepares a run. That returns its output, which `==` compares.
Prepare = Callable[[int], Callable[[], object]]
_NOISE = 1.05  # two timings of the same work differ by up to this factor


def large_run(name: str, prepare: Prepare, repeats: int = 5) -> Iterator[Figure]:
    """Yield how much sooner two threads finish than one."""
    gain = None
    if len(os.sched_getaffinity(0)) > 1:
        (one, _), (two, _) = _in_turn(prepare, (1, 2), repeats)
        gain = one / two
    yield Figure(f"{name}: two threads against one", gain, "×", Target(1.6), Target(1.9))


def small_run(name: str, prepare: Prepare, repeats: int = 15) -> Iterator[Figure]:
    """Yield the time, and the CPU time, with all threads allowed over those with one."""
    one, every = _in_turn(prepare, (1, 0), repeats)
    for what, ours, base in zip(("time", "CPU time"), every, one, strict=True):
        row = f"{name}: {what} with threads allowed"
        yield Figure(row, ours / base, "×", Target(most=_NOISE))


def _in_turn(prepare: Prepare, counts: tuple[int, int], repeats: int) -> list[tuple[float, ...]]:
    """Return the least wall and CPU seconds for each count. All outputs must be the same."""
    expected, times = prepare(1)(), {threads: [] for threads in counts}
    for threads in counts * repeats:
        run = prepare(threads)
        wall, cpu = time.perf_counter(), time.process_time()
        output = run()
        times[threads].append((time.perf_counter() - wall, time.process_time() - cpu))
        assert output == expected, f"the output differs with threads = {threads}"
    return [tuple(map(min, zip(*own, strict=True))) for own in times.values()]
