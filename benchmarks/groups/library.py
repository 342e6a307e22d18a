"""Each part of FastSLAM and of the SMC library that a user can call, at two sizes."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import stats

from benchmarks import fields
from benchmarks import smc_models as models
from benchmarks.calibrations import miscalibrated, of_messages, surveyed
from benchmarks.figure import Cost
from benchmarks.groups.dimensions import SENSES, in_space
from benchmarks.harness import feed, quickest, settings
from benchmarks.smc_filters import track_data
from smc_localization import smc
from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.estimators.fastslam.smoother import smooth
from smc_localization.offline.simulated import SimulatedDrive
from smc_localization.smc.resampling import SCHEMES, resample

Job = Callable[[int], Callable[[], object]]  # given a size, it prepares what is timed


def measure(seeds: int | None) -> Iterator[Cost]:
    """Time each beside its floor."""
    for scheme in SCHEMES:
        name = f"{scheme} resampling, 100,000 particles"
        yield _cost(name, 100_000, partial(_resampling, scheme), "numpy's search", _search)
    yield from _samplers()
    yield from _filters()
    yield from _fastslam()
    name, jobs = "calibration, 9 s in the hall", (of_messages, surveyed)
    yield _cost(name, 9, partial(_on_a_drive, jobs[0]), "its replay", partial(_on_a_drive, jobs[1]))


def _cost(name: str, size: int, job: Job, beside: str = "", floor: Job | None = None) -> Cost:
    jobs = [each(n) for each in (job, floor) if each for n in (size, 10 * size)]
    seconds = quickest(*jobs, repeats=2)
    return Cost(name, seconds[:2], beside, seconds[2:])


def _weights(count: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.full(count, 0.5))


def _resampling(scheme: str, count: int) -> Callable[[], object]:
    return partial(resample, _weights(count), SCHEMES.index(scheme), 1, np.empty(count, np.int64))


def _search(count: int) -> Callable[[], object]:
    """Systematic resampling as numpy does it best."""
    weights, points = _weights(count), (np.arange(count) + 0.5) / count
    return lambda: weights.cumsum().searchsorted(points)


def _samplers() -> Iterator[Cost]:
    target, wide, draws = stats.norm(5, 1), stats.norm(0, 4), "the draws and densities"

    def plain(n: int) -> object:
        return smc.monte_carlo(target, n).tail_probability(7)

    def weighted(n: int) -> object:
        return smc.importance_sample(target, wide, n).tail_probability(7)

    def densities(n: int) -> object:
        x = wide.rvs(n, random_state=np.random.default_rng(0))
        return target.logpdf(x) - wide.logpdf(x)

    def rare(n: int) -> object:
        return smc.cross_entropy(lambda u: u.sum(axis=1), 10, level=19, draws=n)

    def normals(width: int, n: int) -> object:
        return np.random.default_rng(0).standard_normal((n, width)).sum(axis=1)

    for name, job, beside, floor in (
        ("`monte_carlo`", plain, "the draws", partial(normals, 1)),
        ("`importance_sample`", weighted, draws, densities),
        ("`cross_entropy`", rare, "the draws and losses", partial(normals, 10)),
    ):
        yield _cost(f"{name}, 50,000 draws", 50_000, _later(job), beside, _later(floor))


def _filters() -> Iterator[Cost]:
    ys, gaussian = track_data(), models.TRACK.gaussian()

    def run(model: object, method: dict[str, object], count: int) -> object:
        return smc.ParticleFilter(model, count, **method).run(ys)

    proposals = "optimal", "unscented", "ensemble", "moving_average"
    kinds = {f"`{name}`": (gaussian, {"proposal": name}) for name in proposals}
    kinds["auxiliary"] = gaussian, {"auxiliary": True}
    kinds["Rao-Blackwellized"] = models.TRACK.conditionally_linear(), {}
    blind = _later(partial(run, gaussian, {}))
    for name, kind in kinds.items():
        row = f"{name} filter, {len(ys)} steps, 1,000 particles"
        yield _cost(row, 1000, _later(partial(run, *kind)), "the bootstrap filter", blind)


def _fastslam() -> Iterator[Cost]:
    route, random = fields.circle(70.0, laps=2.3)[:1000], np.random.default_rng(0)
    flat = fields.drive(route, fields.scatter(route, 11.0, 18.0, seed=5), SENSES, seed=5)
    lifted = [in_space(frame, random) for frame in flat]
    for name, frames, model in (("planar", flat, "car"), ("6-DoF", lifted, "flying")):
        mapped = partial(_mapped, frames, model)
        seconds = quickest(partial(mapped, 100), partial(mapped, 1000), repeats=1)
        yield Cost(f"FastSLAM, {name}, 100 frames", seconds)
        jobs = (partial(smooth, mapped(count).history()) for count in (100, 1000))
        yield Cost(
            f"smoothing, {name}, 100 frames", quickest(*jobs, repeats=2), "filtering", seconds
        )


def _mapped(frames: list[fields.Frame], model: str, count: int) -> FastSlam:
    estimator = FastSlam(settings(motion_model=model, threads=1))
    feed(estimator, frames[:count])
    return estimator


def _on_a_drive(job: Callable[..., object], seconds: int) -> Callable[[], object]:
    drive = SimulatedDrive(miscalibrated("hall", 31)[0])
    return partial(job, list(drive.measurements(seconds)), drive.topics(), {})


def _later(job: Callable[[int], object]) -> Job:
    return lambda size: partial(job, size)
