"""The GPU's back end against the CPU's. Without a GPU, its kernels run in numba's simulator."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numba
import numpy as np
import pytest

from benchmarks.lidar_logs import follow, spliced, started
from benchmarks.room import room
from smc_localization.base.errors import InputError
from smc_localization.base.gpu import require_gpu
from smc_localization.estimators.localizer.cpu_particles import CpuParticles
from smc_localization.estimators.localizer.hypothesis import hypotheses_at
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.estimators.localizer.sweep import Lattice
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.likelihood_field import likelihood_field
from smc_localization.smc.resampling import SCHEMES

IS_SIMULATED = numba.config.ENABLE_CUDASIM
COUNT = 2300 if IS_SIMULATED else 99_001
WALLS = np.pad(np.zeros((60, 80), np.int8), 1, constant_values=100)
FIELD, FRAME = likelihood_field(OccupancyGrid(WALLS, 0.05, (-2.05, -1.55, 0.0)))
POINTS = np.array([(2, -1), (2, 0.5), (1, 1.5), (-2, 0.3), (0.2, -1.5), (-40, 3), (9, 60.0)])


def refusal():
    try:
        require_gpu(0)
    except InputError as error:
        return str(error)
    return ""


needs_kernels = pytest.mark.skipif(bool(refusal()), reason="no GPU")
needs_gpu = pytest.mark.skipif(bool(refusal() or IS_SIMULATED), reason="no GPU")
needs_no_gpu = pytest.mark.skipif(not refusal(), reason="there is a GPU")


@pytest.fixture
def on_gpu(monkeypatch):
    """The GPU's particles and lattice."""
    particles = import_module("smc_localization.estimators.localizer.gpu_particles")
    sweep = import_module("smc_localization.estimators.localizer.gpu_sweep")
    if IS_SIMULATED:  # which runs kernels as Python, on arrays that compiled functions refuse
        runner = import_module("numba.cuda.simulator.kernel")
        monkeypatch.setattr(runner, "FakeWithinKernelCUDAArray", lambda array: array._ary)
        monkeypatch.setattr(particles, "locate", numba.njit(particles.locate))
        monkeypatch.setattr(sweep, "_SLICE", 1)
    return particles.GpuParticles, sweep.GpuLattice


def weighed(kind, points=POINTS, **values):
    """Return particles after two steps, what each step said, and the hypothesis."""
    rows = hypotheses_at(np.array([[*np.negative(FRAME[:2]), 0.0]]), 0.01 * np.eye(3))
    rows[0]["motion"]["step"] = Transform.planar(0.03, 0.01, 0.02).matrix()
    rows[0]["noise"], rows[0]["slip"] = 1e-4 * np.eye(3), 0.3
    particles = kind(LocalizerParameters(**values))
    particles.draw(rows, FIELD.cell, 1)
    return particles, [particles.follow(rows, FIELD, points, 0.4, key) for key in (2, 3)], rows[0]


@needs_kernels
@pytest.mark.parametrize(("count", "points"), [(COUNT, POINTS), (1, POINTS), (300, POINTS[:0])])
def test_kernels_move_and_weigh_as_the_cpus_do(on_gpu, count, points):
    ours, said, row = weighed(on_gpu[0], points, particles=count)
    theirs, cpu_said, cpu_row = weighed(CpuParticles, points, particles=count)
    (poses, weights), (cpu_poses, cpu_weights) = ours.shown(0.05), theirs.shown(0.05)
    assert abs(poses - cpu_poses).max() < 1e-5
    assert abs(weights - cpu_weights).sum() < 1e-4  # a few beams round to another cell
    assert np.array(said) == pytest.approx(np.array(cpu_said), rel=1e-4, abs=1e-9)
    assert row["guess"] == pytest.approx(cpu_row["guess"], abs=1e-5)
    assert row["guessed_slip"] == pytest.approx(cpu_row["guessed_slip"], abs=1e-4)


@needs_kernels
@pytest.mark.parametrize("scheme", SCHEMES[:1] if IS_SIMULATED else SCHEMES)
def test_kernels_resample_and_adapt_the_count_as_the_cpus_do(on_gpu, scheme):
    values = {"min_particles": 2300, "max_particles": 10**6, "pf_err": 0.02, "resampling": scheme}
    both = [weighed(kind, **values)[0] for kind in (on_gpu[0], CpuParticles)]
    for particles in both:
        particles.resample(FIELD.cell, 4)
    assert 2300 < both[0].count == both[1].count < 10**6
    gaps = abs(both[0].shown(0.05)[0] - both[1].shown(0.05)[0]).max(axis=(1, 2))
    assert (gaps < 1e-5).mean() > 0.99


def swept(lattice, points):
    sweep = lattice.sweep(points, 50)
    while True:
        try:
            next(sweep)
        except StopIteration as done:
            return done.value


@needs_kernels
def test_kernels_sweep_to_the_same_poses_as_the_cpus(on_gpu):
    field, points = FIELD, POINTS
    if not IS_SIMULATED:
        grid, frames = room()
        cells = np.tile(grid.cells, (3, 4))  # enough for several slices
        field, points = likelihood_field(OccupancyGrid(cells, 0.05))[0], frames[0].scan.hits[::23]
    found = swept(on_gpu[1](field), points[:63])
    assert len(found) > 3
    assert np.array_equal(found, swept(Lattice(field), points[:63]))


@needs_gpu
def test_a_blind_start_and_a_kidnap_end_where_they_do_on_the_cpu():
    grid, frames = room()
    frames = spliced(frames[:40], frames[150:200])
    ours, theirs = (
        follow(started(grid, None, gpu=gpu, particles=200_000), frames) for gpu in (True, False)
    )
    settled = np.r_[20:40, 70:90]
    assert ours.tracking[settled].all()
    assert ours.lost[40:70].any()
    assert abs(ours.poses - theirs.poses)[settled].max() < 0.01


@needs_gpu
def test_a_run_repeats_exactly_on_another_thread_and_in_a_new_map():
    grid, frames = room()

    def run(localizer):
        poses = follow(localizer, frames[:20]).poses
        localizer.set_map(OccupancyGrid(np.pad(grid.cells, (0, 77)), grid.resolution, grid.origin))
        track = follow(localizer, frames[20:50])
        assert track.tracking[-1]
        return poses.tobytes(), track.poses.tobytes(), localizer.particles()[0].tobytes()

    first, second = (started(grid, IDENTITY, gpu=True, particles=10**6) for _ in range(2))
    assert run(first) == ThreadPoolExecutor().submit(run, second).result()


@needs_gpu
def test_more_than_the_gpus_memory_is_refused():
    with pytest.raises(InputError, match=r"need 10,000,000 MB, and .* are free"):
        require_gpu(10**13)


@needs_no_gpu
def test_without_a_gpu_the_parameter_is_refused():
    with pytest.raises(InputError, match=r"gpu is true, but .*(not installed|no NVIDIA GPU)"):
        started(OccupancyGrid(WALLS, 0.05), None, gpu=True)


@needs_no_gpu
def test_the_simulator_passes_those_that_it_can_run(pytestconfig):
    run = subprocess.run(
        [sys.executable, "-m", "pytest", __file__, "-k", "test_kernels", "-p", "no:cacheprovider"],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (run.returncode, " 5 passed" in run.stdout) == (0, True), run.stdout
