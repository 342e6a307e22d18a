import os
import pty
import re
import shlex
import signal
import subprocess

import pytest
from drives import ROOT, SMC

from smc_localization.offline.tum import read_tum
from smc_localization.sim.scenes import scene_named


def rms(outcome, name):
    return float(re.search(rf"^{name} +(\S+)", outcome.out, re.MULTILINE)[1])


def test_the_demo_beats_odometry_and_equals_a_replay_of_the_simulated_bag(smc, tmp_path):
    demo = smc("demo", "--seed", 2)
    assert demo.status == 0
    assert max(rms(demo, "smoothed"), rms(demo, "online")) < 0.1 * rms(demo, "odometry")
    assert f"{rms(demo, 'online'):.3f} m" in (tmp_path / "smc_demo" / "report.html").read_text()

    suggestion = shlex.split(smc("simulate", "--seed", 2).out.splitlines()[-1])
    replay = smc(*suggestion[1:], "--seed", 2, "--no-report")
    assert rms(replay, "odometry") == rms(demo, "odometry")
    for name, folder in (("trajectory.tum", "smc_out"), ("truth.tum", "smc_drive")):
        assert (tmp_path / folder / name).read_bytes() == (
            tmp_path / "smc_demo" / name
        ).read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_the_progress_bar_keeps_what_has_been_computed(tmp_path, number):
    ours, terminal = pty.openpty()
    # Many particles, so that the signal arrives long before the end.
    command = [*SMC, "demo", "--out", tmp_path, "--no-report", "-p", "particles:=5000"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=ROOT, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"[1-9]\d?%", shown):
            shown += os.read(ours, 4096)
        process.send_signal(number)
        process.send_signal(number)
        while b"hold the first" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 128 + number
    assert f"stopped by {number.name}".encode() in shown
    online, smoothed = (read_tum(tmp_path / name) for name in ("trajectory.tum", "smoothed.tum"))
    assert online.stamps.tolist() == smoothed.stamps.tolist()
    assert 0 < (online.stamps[-1] - online.stamps[0]) / 1e9 < scene_named("park").duration - 1
    assert (tmp_path / "landmarks.json").exists()
