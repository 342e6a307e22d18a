import socket
from importlib import import_module
from importlib.util import find_spec

import pytest
from drives import ROOT, bag_of
from support import unavailable

from benchmarks.calibrations import miscalibrated
from smc_localization.base.parameter_files import read_parameters
from smc_localization.offline import workers
from smc_localization.pipeline.fastslam import FastSlamSettings
from smc_localization.pipeline.localizer import LocalizerSettings

MAP = ROOT / "maps" / "warehouse.yaml"


def recorded(folder, scene, seconds):
    simulation, truth = miscalibrated(scene, 0)
    return bag_of(folder, list(simulation.messages(seconds))), truth


@pytest.fixture
def distributed():
    if not find_spec("distributed"):
        unavailable("Dask is not installed")
    return import_module("distributed")


def test_landmarks_give_one_result_in_processes_and_on_a_cluster(smc, tmp_path, distributed):
    bag, truth = recorded(tmp_path, "hall", 30)
    local = smc("calibrate", bag, "--out", "local", "--no-report", "-p", "particles:=50")
    assert local.status == 0, local.err
    values = read_parameters("local/params.yaml", "fastslam")
    assert FastSlamSettings.from_values(values).particles == 50
    assert values["distance_scale"] == pytest.approx(truth["distance_scale"], abs=0.01)
    assert "95 % interval" in local.out

    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        options = "--no-report", "-p", "particles:=50", "--scheduler", cluster.scheduler_address
        assert smc("calibrate", bag, "--out", "far", *options).status == 0
        assert cluster.workers[0].state.executed_count >= 4
    assert (tmp_path / "far/params.yaml").read_text() == (
        tmp_path / "local/params.yaml"
    ).read_text()


def test_a_map_gives_parameters_for_both_nodes_and_names_what_stays_unknown(smc, tmp_path):
    bag, truth = recorded(tmp_path, "warehouse", 9)  # down the first aisle
    start = "--initial-pose", "0 0 0"
    outcome = smc("calibrate", bag, "--map", MAP, *start, "-p", "threads:=1", "--no-report")
    assert outcome.status == 0, outcome.err
    assert "cannot determine turn_scale" in outcome.out
    values = read_parameters("smc_out/params.yaml", "localizer")
    for group in (LocalizerSettings, FastSlamSettings):
        settings = group.from_values(values)
        assert settings.distance_scale == pytest.approx(truth["distance_scale"], abs=0.015)
        assert settings.turn_scale == 1.0


def test_refusals_leave_an_earlier_calibration(smc, tmp_path, monkeypatch, distributed):
    bag, _ = recorded(tmp_path, "hall", 1.5)
    earlier = tmp_path / "smc_out" / "params.yaml"
    earlier.parent.mkdir()
    earlier.write_text("turn_scale: 1.1")
    assert "drive some metres" in smc("calibrate", bag, "--no-report").refusal
    assert "on wheels" in smc("calibrate", bag, "--params", "drone").refusal
    assert "would be overwritten" in smc("calibrate", bag, "--params", earlier).refusal
    assert "not allowed with" in smc("calibrate", bag, "--map", MAP, "--landmarks", MAP).refusal
    assert "is empty" in smc("calibrate", bag, "--scheduler", "").refusal
    monkeypatch.setattr(workers, "_PATIENCE", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert (
            "cannot reach a Dask scheduler" in smc("calibrate", bag, "--scheduler", address).refusal
        )
    assert earlier.read_text() == "turn_scale: 1.1"
