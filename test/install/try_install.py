"""What must work after an install. `check`, beside this file, makes one and runs this."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from rcl_interfaces.srv import ListParameters
from support import unavailable

from benchmarks.probe import Probe

ROOT = Path(__file__).parents[2]
NODES = sorted(script.name for script in (ROOT / "scripts").iterdir())
# A user's shell: neither the checkout nor the tests' environment is on its paths.
SHELL = [
    *("env", "-u", "VIRTUAL_ENV", "-u", "NUMBA_CACHE_DIR", "PATH=/usr/bin:/bin"),
    *("bash", "-c", '. "$SMC_SETUP" && exec "$@"', "-"),
]


def output_of(*words, cwd="/"):
    done = subprocess.run([*SHELL, *words], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def prefix():
    """Where ROS finds the package."""
    find = "import ament_index_python as index; print(index.get_package_prefix('smc_localization'))"
    found = Path(output_of("python3", "-c", find))
    assert Path(os.environ["SMC_SETUP"]).parent in found.parents
    return found


def test_every_shared_file_is_installed(prefix):
    for folder in ("launch", "config", "maps", "worlds"):
        files = output_of("git", "-C", ROOT, "ls-files", folder).splitlines()
        assert [
            name for name in files if not (prefix / "share/smc_localization" / name).exists()
        ] == []


@pytest.mark.parametrize("scene", ["town", "warehouse"])
def test_the_demo_runs(scene, tmp_path):
    output_of("smc", "demo", scene, cwd=tmp_path)
    assert "The run went well" in (tmp_path / "smc_demo/report.html").read_text()


def test_a_bag_is_written_and_replayed(tmp_path):
    output_of("smc", "simulate", "hall", cwd=tmp_path)
    assert "went well" in output_of("smc", "fastslam", "smc_drive/bag", "--no-report", cwd=tmp_path)


@pytest.mark.parametrize("node", NODES)
def test_a_node_starts_answers_and_stops(prefix, node):
    with Probe() as probe:
        executable = prefix / "lib/smc_localization" / node
        process = probe.start([*SHELL, executable, "--ros-args", "-r", "__node:=tried"])
        assert "use_sim_time" in probe.call("tried/list_parameters", ListParameters).result.names
        assert process.stop() == 0, process.output


def test_the_demo_launches():
    if "SMC_LAUNCH" not in os.environ:
        unavailable("neither ros2 launch nor play_launch works here")
    launcher, *words = os.environ["SMC_LAUNCH"].split()
    libraries = f"LD_LIBRARY_PATH={os.environ['LD_LIBRARY_PATH']}"
    with Probe() as probe:
        demo = "smc_localization", "demo.launch.py", "rviz:=false"
        probe.start([*SHELL, "env", libraries, shutil.which(launcher), *words, *demo])
        probe.until(lambda: probe.poses and probe.status == "tracking")


@pytest.mark.skipif(os.environ["SMC_WAY"] != "system", reason="it has a numpy of its own")
def test_the_nodes_use_the_numpy_that_ros_uses(prefix):
    python = (prefix / "bin/smc").read_text().splitlines()[0].removeprefix("#!")
    ours, ross = (
        output_of(each, "-c", "import rclpy, numpy; print(numpy.__file__)")
        for each in (python, "/usr/bin/python3")
    )
    assert python != "/usr/bin/python3"
    assert (
        ours == ross == output_of("/usr/bin/python3", "-Ic", "import numpy; print(numpy.__file__)")
    )
