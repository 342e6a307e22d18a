"""Nothing is lost to a full disk, a kill during a save, an error of ours or a false start."""

import os
import resource
import signal
import sys
from pathlib import Path

import pytest
from pipeline.faults import GRID
from ros.robot import Robot

from smc_localization.maps.grid_file import read_grid
from smc_localization.maps.landmark_file import read_landmarks
from smc_localization.maps.pose_file import read_pose

SABOTAGED = sys.executable, str(Path(__file__).with_name("sabotaged.py"))
# The parameter that names the file, the file, and a number in it that grows along the drive.
FILES = {
    "fastslam": ("save_path", "kept/marks.json", lambda path: len(read_landmarks(path).ids)),
    "mapper": ("save_path", "kept/map.yaml", lambda path: (read_grid(path).cells >= 0).sum()),
    "localizer": ("saved_pose_filepath", "kept/pose.json", lambda path: read_pose(path, GRID).x),
}


def started(probe, job, period, **values):
    name, file, _ = FILES[job]
    values |= {"save_pose_rate": 1 / period} if job == "localizer" else {"save_period": period}
    return Robot(probe, job, launcher=(*SABOTAGED, job), **values, **{name: file})


@pytest.mark.parametrize("job", FILES)
def test_a_full_disk_and_a_kill_during_a_save_leave_the_last_file(probe, job):
    robot, path, read = started(probe, job, 0.1), probe.folder / FILES[job][1], FILES[job][2]
    robot.set_off()
    probe.until(path.exists)
    pid, unlimited = robot.process.child.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (30, unlimited[1]))  # which stops the log too
    probe.until(lambda: "File too large" in probe.diagnosis["message"])
    assert read(path) > 0
    robot.tracks(within=1.0)
    before = path.stat().st_mtime_ns
    resource.prlimit(pid, resource.RLIMIT_FSIZE, unlimited)
    robot.is_well()
    assert path.stat().st_mtime_ns > before

    robot.process.expected_to_run = False
    (probe.folder / "kill").touch()
    probe.until(robot.process.child.poll)
    assert robot.process.wait() == -signal.SIGKILL
    assert read(path) > 0


@pytest.mark.parametrize("job", ["localizer", "mapper"])  # fastslam ends as the mapper does
def test_it_saves_after_an_error_of_its_own_and_clears_what_a_kill_left(probe, job):
    robot, path, read = started(probe, job, 1000.0), probe.folder / FILES[job][1], FILES[job][2]
    path.parent.mkdir()
    (draft := path.with_name(f".smc-{'0' * 32}")).touch()
    os.utime(draft, (0, 0))
    robot.set_off()
    probe.until(lambda: robot.drive.simulation.pose.x > 12.5)
    robot.tracks(within=1.0)
    robot.process.expected_to_run = False
    (probe.folder / "raise").touch()
    probe.until(robot.process.child.poll)
    assert "ZeroDivisionError" in robot.process.output
    assert read(path) > (12.0 if job == "localizer" else 2)
    assert job == "localizer" or f"{path.name}, for the last time" in robot.process.output
    assert not draft.exists()


def test_a_map_is_replaced_only_once_the_robot_has_left_the_start(probe):
    (path := probe.folder / "map.yaml").write_text("yesterday's")
    robot = Robot(probe, "mapper", replace_map=True, save_period=0.1)
    spare = probe.folder / "map-2.yaml"
    probe.until(spare.exists, lambda: robot.send(robot.drive.stand(0.1)))
    assert path.read_text() == "yesterday's"
    robot.set_off()
    probe.until(lambda: "image" in path.read_text())
    robot.finish()
