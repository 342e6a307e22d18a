"""The mapper as a library: how its cost grows, and what a second thread gains."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.cores import large_run, small_run
from benchmarks.figure import Cost, Row
from benchmarks.harness import quickest
from benchmarks.lidar_logs import Frame, load_log
from smc_localization.estimators.mapper.filter import Mapper
from smc_localization.estimators.mapper.hindsight import refined
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.estimators.mapper.rehearsal import warm_up
from smc_localization.estimators.mapper.rendering import rendered

_SHORT = 490  # scans: a tenth of fr079


def measure(seeds: int | None) -> Iterator[Row]:
    """All on fr079."""
    warm_up()
    frames = load_log("fr079").frames
    short, long = frames[:_SHORT], frames[: 10 * _SHORT]
    for name, runs in {
        "mapper, 490 and 4,900 scans": ((short, 30), (long, 30)),
        "mapper, 100 and 1,000 particles": ((short, 100), (short, 1000)),
    }.items():
        yield Cost(name, quickest(*(partial(_mapped, *run) for run in runs), repeats=2))
    histories = [_mapped(part, 30).history() for part in (short, long)]
    sizes = " and ".join(f"{len(each.scans.keys):,}" for each in histories)
    yield Cost(f"last pass, {sizes} key scans", quickest(*(partial(refined, h) for h in histories)))
    drawings = (partial(rendered, each.scans, 0.05) for each in histories)
    yield Cost(f"drawing the map, {sizes} key scans", quickest(*drawings))
    yield from large_run("mapper, 1,000 particles", partial(_run, short, 1000), repeats=2)
    yield from small_run("mapper, 5 particles", partial(_run, short, 5))


def _mapped(frames: list[Frame], particles: int, threads: int = 1) -> Mapper:
    mapper = Mapper(MapperParameters(particles=particles, threads=threads))
    for before, frame in zip(frames[:1] + frames, frames, strict=False):
        mapper.update(frame.stamp, [before.odometry, frame.odometry], frame.scan)
    return mapper


def _run(frames: list[Frame], particles: int, threads: int) -> Callable[[], object]:
    return lambda: [part.tobytes() for part in _mapped(frames, particles, threads).particles()]
