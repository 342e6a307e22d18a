import numpy as np
import pytest
from evo.tools.file_interface import read_tum_trajectory_file

from smc_localization.base.errors import InputError
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import read_tum, write_tum

FIRST, SECOND = "1700000000.000000001 1 -2 0.5 0 0 0 1", "1700000000.1 1.5 2 0 0 0 0.6 0.8"
CLEAN = f"{FIRST}\n{SECOND}\n"


def read(tmp_path, text):
    (tmp_path / "poses.tum").write_bytes(text.encode())
    return read_tum(tmp_path / "poses.tum")


def test_stamps_survive_to_the_nanosecond_and_evo_reads_the_file(tmp_path):
    stamps = [-1_500_000_000, -5, 0, 7, 1_700_000_000_123_456_789]
    written = Trajectory.from_planar(stamps, np.random.default_rng(0).normal(0, 1e6, (5, 3)))
    write_tum(tmp_path / "a.tum", written)
    again, evos = read_tum(tmp_path / "a.tum"), read_tum_trajectory_file(tmp_path / "a.tum")
    assert again.stamps.tolist() == stamps
    np.testing.assert_allclose(again.poses, written.poses, rtol=0, atol=1e-6)
    np.testing.assert_allclose(evos.positions_xyz, written.positions, rtol=0, atol=1e-6)
    np.testing.assert_allclose(evos.timestamps, np.array(stamps) / 1e9)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", ", "),
        CLEAN.replace(" ", ";") + ";;;;;;;\n",
        f"# a drive\n\n  {FIRST}  # start\n\n# half way\n{SECOND}",
        "Drive of 3 May\ntimestamp,tx,ty,tz,qx,qy,qz,qw\n" + CLEAN,
        "2024 drive\n" + CLEAN,
        f"{SECOND}\n{FIRST}\n",
        CLEAN.replace("1700000000.1 1.5", '1.7000000001e+09 "+15e-1"'),
        "# t x y z qw qx qy qz\n1700000000.000000001 1 -2 .5 1 0 0 0\n"
        "1700000000.1 1.5 2 0 .8 0 0 .6",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    trajectory = read(tmp_path, text)
    assert trajectory.stamps.tolist() == [1_700_000_000_000_000_001, 1_700_000_000_100_000_000]
    assert trajectory.poses.tolist() == [[1, -2, 0.5, 0, 0, 0, 1], [1.5, 2, 0, 0, 0, 0.6, 0.8]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "has no poses"),
        (CLEAN + "1700000001 1 2\n", "line 3: 3 values"),
        ("1 2 3\n" + CLEAN, "line 1: 3 values"),
        (CLEAN.replace(".", ","), "line 1: .*decimals take a point"),
        (CLEAN.replace("1.5", "nan"), "line 2: x must be a number, not 'nan'"),
        ("noon 1 2 3 0 0 0 1\n" + CLEAN, "line 1: stamp must be a number"),
        ("1700000000000000000 1 2 3 0 0 0 1", "stamps are in seconds"),
        (CLEAN + "#REF!,1,2,3,0,0,0,1", "line 3: stamp must be a number, not '#REF!'"),
        pytest.param(3000 * f"{CLEAN}\n" + "1 2 y 4 0 0 0 1", "line 9001: y must be", id="long"),
        ("1 1 2 3 0 0 0 0", "no rotation"),
        ("1 1e200 2 3 0 0 0 1", "from the origin"),
        (
            "#timestamp, p_RS_R_x, p_RS_R_y, p_RS_R_z, q_RS_w, a, b, c\n" + CLEAN,
            "line 1: .*qw last",
        ),
    ],
)
def test_a_bad_file_names_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
