"""A save that is killed at any line, or finds the disk full, leaves a whole earlier one."""

import os
import resource
import signal
import sys
from itertools import count

import numpy as np
import pytest

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import read_grid, write_grid
from smc_localization.maps.landmark_file import LandmarkMap, read_landmarks, write_landmarks
from smc_localization.maps.pose_file import read_pose, write_pose

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def grid(version):
    return OccupancyGrid(np.zeros((2, version), np.int8), 0.05, (version, 0.0, 0.0))


def version_of_grid(path):
    found = read_grid(path)
    assert found.cells.shape[1] == found.origin[0], "the image is another map's"
    return found.origin[0]


def landmarks(version):
    return LandmarkMap.of(np.arange(version), np.ones((version, 2)), np.zeros((version, 2, 2)))


KINDS = {
    "grid": (lambda path, version: write_grid(path, grid(version)), version_of_grid),
    "landmarks": (
        lambda path, version: write_landmarks(path, landmarks(version)),
        lambda path: len(read_landmarks(path).ids),
    ),
    "pose": (
        lambda path, version: write_pose(path, Transform.planar(version, 0, 0), grid(1)),
        lambda path: read_pose(path, grid(1)).x,
    ),
}


def exit_status(prepare, work, *arguments):
    """Run in a child process. 2 stands for an InputError."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        prepare()
        work(*arguments)
        status = 0
    except InputError:
        status = 2
    finally:
        os._exit(status)


def killing_at(call):
    """Return what makes a process kill itself before its nth call on a file."""
    calls = count()

    def watch(_, event, function):
        touches = event == "c_call" and function.__name__ in TOUCHING
        if touches and next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)

    return lambda: sys.setprofile(watch)


TOUCHING = {"open", "write", "flush", "fsync", "replace", "unlink"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_at_any_moment_leaves_the_old_or_the_new(tmp_path, kind):
    (write, read), path = KINDS[kind], tmp_path / "map.yaml"
    write(path, before := 1)
    outcomes = set()
    for call in count():  # each save finds what the last kill has left
        status = exit_status(killing_at(call), write, path, call + 2)
        after = read(path)
        assert after in (before, call + 2)
        if not status:
            break
        assert status == -signal.SIGKILL
        outcomes.add(after == before)
        before = after
    assert outcomes == {True, False}
    assert len(list(tmp_path.glob("map*"))) == 1 + (kind == "grid")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("room", [0, 40, 100])
def test_a_full_disk_leaves_the_old(tmp_path, kind, room):
    (write, read), path = KINDS[kind], tmp_path / "map.yaml"
    write(path, 1)

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert exit_status(fill, write, path, 2) == 2
    assert read(path) == 1
    assert not list(tmp_path.glob(".*"))
