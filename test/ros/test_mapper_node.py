"""The mapper node as its own process, over DDS."""

import signal

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from ros.heard import corrections, distance, pose_of, truth_at
from ros.manager import Manager
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from benchmarks.probe import node_command
from smc_localization.maps.grid import FREE, OCCUPIED, UNKNOWN
from smc_localization.maps.grid_file import read_grid
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.ros.conversion import grid_of
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation


@pytest.fixture
def simulation():
    return Simulation(scene_named("offices"))


def started(probe, preset="", **parameters):
    process = probe.start(node_command("mapper", preset, **parameters))
    probe.connect()
    return process


def save(probe):
    return probe.call("mapper/save_map", Trigger)


def saved(probe):
    return sorted(file.name for file in probe.folder.glob("*.yaml"))


def east_end(grid):
    return grid.origin[0] + grid.resolution * grid.cells.shape[1]


def test_it_publishes_and_saves_a_map_and_spares_other_maps(probe, simulation):
    (probe.folder / "office.png").write_text("precious")
    probe.listen("/tf", TFMessage)
    process = started(probe, "car", save_path="office", save_period=0.0)
    assert (save(probe).success, save(probe).message) == (False, "there is no map to save yet")
    probe.deliver(messages := list(simulation.messages(7.0)))
    assert distance(pose_of(probe.poses[-1]), truth_at(messages, stamp_of(probe.poses[-1]))) < 0.1
    probe.until(lambda: corrections(probe))
    assert corrections(probe)[-1].child_frame_id == "odom"
    assert (
        save(probe).message == save(probe).message == str(probe.folder.resolve() / "office-2.yaml")
    )
    grid = read_grid(probe.folder / "office-2.yaml")
    assert set(np.unique(grid.cells)) == {UNKNOWN, FREE, OCCUPIED}
    maps = probe.listen("map", OccupancyGrid, qos.LATCHED)  # late, as a map saver is
    probe.until(lambda: maps and east_end(grid_of(maps[-1])) > east_end(grid) - 0.2)
    assert maps[-1].header.frame_id == "map"
    assert (grid_of(maps[-1]).cells == FREE).sum() == pytest.approx(
        (grid.cells == FREE).sum(), 0.05
    )

    assert probe.call("mapper/reset", Trigger).success
    probe.deliver(simulation.messages(1.0))
    assert save(probe).message.endswith("office-3.yaml")
    probe.deliver(simulation.messages(1.0))
    unchanged = (probe.folder / "office-3.png").read_bytes()
    assert process.stop() == 0
    assert saved(probe) == ["office-2.yaml", "office-3.yaml"]
    assert (probe.folder / "office-3.png").read_bytes() == unchanged
    assert (probe.folder / "office.png").read_text() == "precious"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_it_saves_when_it_is_stopped(probe, simulation, ending):
    process = started(probe, save_period=1000.0)
    probe.deliver(simulation.messages(4.0))
    assert not saved(probe)
    assert process.stop(ending) == 0
    assert (read_grid(probe.folder / "map.yaml").cells == OCCUPIED).sum() > 300


def test_it_saves_as_it_goes_and_outlives_a_save_that_fails(probe, simulation):
    (blocker := probe.folder / "maps").write_text("a file, where a folder should be")
    process = started(probe, save_path="maps/hall.yaml", save_period=0.2)
    probe.deliver(simulation.messages(1.0))
    probe.until(lambda: "the map was not saved: cannot create the folder" in process.output)
    blocker.unlink()
    probe.until((file := blocker / "hall.yaml").exists)
    first = east_end(read_grid(file))
    probe.deliver(simulation.messages(5.0))
    manager = Manager(probe, "mapper")
    assert manager.change("deactivate")
    assert manager.change("cleanup")
    assert save(probe).message == "the node is not configured"
    assert process.stop(signal.SIGKILL)
    assert east_end(read_grid(file)) > first + 1.0
