import pytest

from benchmarks.lidar_logs import follow, load_log, resets, rms_error, started
from benchmarks.searches import Tries


@pytest.mark.parametrize(("name", "required"), [("intel", 0.042), ("fr079", 0.055)])
def test_a_public_log_is_tracked_started_blind_and_kidnapped(
    data_folder, monkeypatch, name, required
):
    monkeypatch.setenv("SMC_DATA", str(data_folder))
    log = load_log(name)
    track = follow(started(log.grid, log.start), log.frames)
    assert rms_error(log, track) <= required
    assert resets(track) == 0
    tries = Tries(log, track.poses)
    for seed in range(5):
        assert tries.blind_start(seed).found
        kidnap = tries.kidnap(seed)
        assert kidnap.noticed
        assert kidnap.found
