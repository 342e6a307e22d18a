import gzip
import math

import numpy as np
import pytest

from smc_localization.base.errors import InputError
from smc_localization.offline.damage import DamageError
from smc_localization.offline.recording import open_recording
from smc_localization.pipeline.messages import stamp_of

LOG = """\
# FLASER num_readings [range_readings] x y theta odom_x odom_y odom_theta
PARAM robot_frontlaser_offset 0.2 nohost 0
ODOM 1 2 1.570796 0 0 0 10.0 host 0.0
FLASER 4 1.5 2.5 81.83 4 1 2.2 1.570796 1 2 1.570796 976052857.337530 host 0.1
FLASER 3 1.5 2.5 3.5 1 3.2 1.570796 1 3 1.570796 976052857.1 host 0.2
FLASER 3 1.5 2.5 3.5 1 4.2 1.570796 1 4 1.570796 976052858 host 0.3
"""
SAVED_AS = {
    "a.clf": ("\ufeff" + LOG.replace("\n", "\r\n\r\n")).encode(),
    "tabs.log": LOG.replace(" ", "\t").encode(),
    "exponents.log": f"type count ranges\n{LOG}".replace("1.5 ", "15e-1 ").encode(),
    "commas.log": LOG.replace(" ", ", ").replace("\n", " # seen\n").encode(),
    "wide.log": LOG.replace("\n", "\r\n").encode("utf-16"),
    "big_endian.clf.gz": gzip.compress(f"\ufeff{LOG}".encode("utf-16-be")),
    "é a.CLF.gz": gzip.compress(LOG.encode()),
}


def read(path, content=None):
    if content is not None:
        path.write_bytes(content)
    with open_recording(path) as log:
        bodies = {topic: [] for topic in log.topics}
        for topic, body in log.messages(log.topics):
            bodies[topic].append(body)
        return bodies, log.logged_stamps


def test_a_log_gives_scans_odometry_and_the_mount(tmp_path):
    bodies, logged = read(tmp_path / "a.log", LOG.encode())
    even, odd, _ = bodies["scan"]
    assert even.ranges.tolist() == [1.5, 2.5, math.inf, 4.0]
    assert (even.angle_min, even.angle_increment) == pytest.approx((-math.pi / 2, math.pi / 4))
    assert odd.angle_increment == pytest.approx(math.pi / 2)
    assert [body.pose.pose.position.y for body in bodies["odom"]] == [2, 3, 4]
    mount = bodies["/tf_static"][0].transforms[0].transform.translation
    assert (mount.x, mount.y) == pytest.approx((0.2, 0.0), abs=1e-6)
    stamps = list(map(stamp_of, bodies["scan"]))
    assert stamps == [976052857_337530000, 976052857_337531000, 976052858_000000000]
    assert logged == {stamps[1]: 976052857_100000000}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_log_reads_the_same_however_it_is_saved(tmp_path, name):
    clean = read(tmp_path / "clean.log", LOG.encode())
    assert repr(read(tmp_path / name, SAVED_AS[name])) == repr(clean)


def test_poses_that_slam_has_corrected_do_not_pass_for_a_mount(tmp_path):
    bodies, _ = read(tmp_path / "a.log", LOG.replace("4 1 2.2", "4 7 9").encode())
    assert bodies["/tf_static"][0].transforms[0].transform.translation.x == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("FLASER 3 1.5 2.", "line 7: a FLASER line of 3 ranges needs 14 values, not 4"),
        ("FLASER", "line 7: the FLASER line is cut short"),
        ("FLASER x", "line 7: value 2 must be a count"),
        ("FLASER 1 far 0 0 0 0 0 0 976052859 h 0", "line 7: .*far"),
        ("FLASER 1 1 0 0 0 nan 0 0 976052859 h 0", "line 7: these must all be numbers"),
    ],
)
def test_a_bad_line_is_named_after_what_precedes_it_is_read(tmp_path, line, cause):
    (tmp_path / "a.log").write_text(f"{LOG}{line}\n")
    with open_recording(tmp_path / "a.log") as log:
        scans = log.messages(["scan"])
        assert len([next(scans) for _ in range(3)]) == 3
        with pytest.raises(DamageError, match=cause):
            next(scans)


@pytest.mark.parametrize(("name", "scans"), [("commas.log", 2), ("é a.CLF.gz", 3)])
def test_a_log_that_is_cut_short_is_read_and_says_so(tmp_path, name, scans):
    (tmp_path / name).write_bytes(SAVED_AS[name][: -4 if name.endswith("gz") else -40])
    with open_recording(tmp_path / name) as log:
        assert len(list(log.messages(["scan"]))) == scans
    assert "is cut short" in log.warnings[0]


def test_what_is_no_log_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no scans"):
        read(tmp_path / "a.log", b"[INFO] started\n")
    with pytest.raises(InputError, match="cannot read the recording"):
        read(tmp_path / "a.clf.bz2", LOG.encode())


def test_a_real_log_whose_beams_change_from_scan_to_scan(data_folder):
    bodies, _ = read(data_folder / "fr_clinic" / "fr_clinic.clf.bz2")
    scans = bodies["scan"]
    assert len(scans) == 6917
    assert {len(scan.ranges) for scan in scans} == {180, 181}
    assert len({round(scan.angle_min, 4) for scan in scans}) == 4
    ranges = np.concatenate([scan.ranges for scan in scans])
    assert ranges[np.isfinite(ranges)].max() < 81
    mount = bodies["/tf_static"][0].transforms[0].transform.translation
    assert mount.x == pytest.approx(0.22, abs=1e-3)
