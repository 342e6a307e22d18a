import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from smc_localization.base.errors import InputError
from smc_localization.maps.landmark_file import LandmarkMap, write_landmarks
from smc_localization.maps.survey_file import read_map, write_survey


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "tags.csv").write_bytes(text.encode())
        landmarks, surveyed = read_map(tmp_path / "tags.csv")
        assert surveyed
        return landmarks

    return read


@pytest.mark.parametrize(
    "text",
    [
        "7 1.5 -2 0.25\n12 3 4 1",
        "\ufeffid,x,y,z\r\n7,1.5,-2,0.25\r\n\r\n12,3,4,1\r\n,,,\r\n",
        "Hall B\n\n7, 1.5, -2, 0.25  # by the door\n# 9 0 0 0\n12,\t3,\t4,\t1 // new\n",
        "# x is east, y is north\n# id  z  y  x\n7\t\t0.25\t-2  1.5\n12\t1\t4\t3\n",
        "sep=;\nSurvey of 2024;;;\nTag ID;X (m);Y (m);Z (m)\n7;1,5;-2;0,25\n12;3;4;1\n",
        '"","id","x","y","z","wall"\n0,7.0,"1.5","-2","0.25","north, left"\n1,12.0,3,4,1,\n',
        "Tag #\tx [mm]\ty_cm\theight\tsize\n7\t1500\t\u2212200\t25cm\t0.16\n12\t3e3\t400\t1\t\n",
        "tag id x [m] y [m] z [m] note\n7 1.5 -2 .25 by the door\n12 +3 4. 1\n",
        "| id | x | y | z |\n|---|---|---|---|\n| 7 | 1.5 | -2 | 0.25 |\n| 12 | 3 | 4 | 1 |\n",
        'id,x,y,z,note\n7,1.5,-2,0.25,"a\nb"\n12,3,4,1,6" up; |\tleft\nTotal,4.5,2,1.25\n',
        "7\t1.5 -2  0.25\n12 3\t4 1\n",
        "id,x,y,z\n,[cm],[m],[m]\n7,150,-2,0.25\n12,300,4,1\n",
        "Point,Easting,Northing,Height\n7,1.5,-2,0.25\nPoint,Easting,Northing,Height\n12,3,4,1\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    landmarks = read(text)
    assert landmarks.tags.tolist() == ["7", "12"]
    assert landmarks.positions == pytest.approx(np.array([[1.5, -2, 0.25], [3, 4, 1]]))
    assert not landmarks.orientations.any()
    assert not landmarks.covariances.any()


@pytest.mark.parametrize(
    "text",
    [
        "id x y z roll_deg pitch_deg yaw_deg\n1 0 0 0 90 -20 45\n2 1 1 1",
        "id x y z roll pitch yaw\n1 0 0 0 90 -20 45\n2 1 1 1 - - -",
        "id,x,y,z,yaw,pitch,roll\n1,0,0,0,45°,-20 deg,1.570796rad\n2,1,1,1,,,",
        "id\tx\ty\tz\tyaw (rad)\tpitch (rad)\troll (rad)\tclass\n"
        "1\t0\t0\t0\t.785398\t-.349066\t1.570796\ta\n2\t1\t1\t1\t\t\t\tb",
        "id x y z qw qx qy qz\n1 0 0 0 .596368 .690345 .153046 .379928\n2 1 1 1",
        "1 0 0 0 .690345 .153046 .379928 .596368\n2 1 1 1",
    ],
)
def test_an_orientation_is_optional_and_follows_ros(read, text):
    first, second = read(text).orientations
    expected = Rotation.from_euler("xyz", (90, -20, 45), degrees=True)
    assert (Rotation.from_quat(first).inv() * expected).magnitude() < 1e-4
    assert not second.any()


def test_an_empty_cell_between_tabs_shifts_no_column(read):
    assert read("id\tclass\tx\ty\tz\n7\t\t1\t2\t3").positions.tolist() == [[1, 2, 3]]


def test_a_planar_survey_has_classes_and_sigmas(read):
    landmarks = read("id;x;y;class;sigma_cm\ngate;1,250;0,5;post;2\ntag36h11:4;3;4\n")
    assert landmarks.positions.tolist() == [[1.25, 0.5], [3, 4]]
    assert landmarks.tags.tolist() == ["gate", "tag36h11:4"]
    assert landmarks.classes.tolist() == ["post", ""]
    assert landmarks.covariances == pytest.approx(np.array([4e-4 * np.eye(2), np.zeros((2, 2))]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "has no landmarks"),
        ("id x y yaw\n1 0 0 0\n2 0 1 3", "line 3: yaw 3 may be degrees or radians"),
        ("id x y yaw_rad\n1 0 0 90", "line 2: yaw 90 is over a full turn"),
        ("1 0 0 0 90 0 45", "line 1: 7 values need a heading"),
        ("id x y z roll_deg pitch_deg yaw_deg\n1 0 0 0 90", "line 2: pitch must be a number"),
        ("7 0 0\ntag36h11:07 1 1", "line 2: the id tag36h11:07 is on line 1 already"),
        ("1.5 2 0\n2.5 3 0", "line 1: the id must be a whole number or a name"),
        ("x,y,z\n1,2,3", "line 1: the heading has no id column"),
        ("id,lat,lon\n1,48.1,11.5", "does not name the columns x and y"),
        ("id,x,y\n1,1,5,2,5", "line 2: 5 values, where the heading has 3"),
        ("id;x;y\n1;1,250;3", "line 2: 1,250 may be a decimal or thousands"),
        ("id;x;y\n1;0,5;1.250", "line 2: 1.250 may be a decimal or thousands"),
        ('id,x,y\n1,3.125,0.5\n2,"1,234",0', "line 3: 1,234 may be a decimal or thousands"),
        ("# id x y heading\n1 2 3 90", "line 2: the column heading is unknown"),
        ("id\tx\ty\tz\n1\t2\t3\t#REF!", "line 2: z must be a number, not '#REF!'"),
        ("id\tx\ty\tz\n1\t\t3\t4", "line 2: x must be a number"),
        ("id\tx\ty\tz\tsigma\n1\t\t3\t4\t5", "line 2: x must be a number"),
        ("id x y sigma\n1 0 0\n\n2 0 0 1\n3 0 0 -1", "line 5: sigma cannot be negative"),
        ("id x y sigma\n1 0 0\n\n2 0 0 1\n3 0 0 a", "line 5: sigma must be a number, not 'a'"),
        ("1 2 1e999", "line 1: y must be a number"),
        ("1 2.O 3.O\n2 1 1", "line 1: x must be a number"),
        ("1 2 nan", "line 1: y must be a number"),
        ("1 2 3\n2 1 1 1", "line 2: either every landmark has a z"),
        ("1 0 0 0 0 0 1 1", "is no rotation"),
        ("id x y z qx qy qz\n1 0 0 0 0 0 1", "either qx qy qz qw, or roll pitch yaw"),
        ("id,x [yd],y\n1,2,3", "x cannot be in 'yd'"),
        ("id,x,y,z,height\n1,2,3,4,5", "z and height are both the z"),
    ],
)
def test_a_slip_or_an_ambiguity_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_both_kinds_of_file_are_read_back(tmp_path):
    landmarks = LandmarkMap(
        np.arange(3),
        np.arange(9.0).reshape(3, 3) / 8,
        np.zeros((3, 3, 3)),
        np.array(["tag36h11:7", "=1+1", "#3"], object),
        np.array(["a, b", "", "c"], object),
        np.array([[0, 0.6, 0, 0.8], [0, 0, 0, 0], [1, 0, 0, 0]]),
        np.zeros(3),
    )
    write_survey(tmp_path / "survey", landmarks)
    write_landmarks(tmp_path / "saved", landmarks)
    assert "\n=" not in (tmp_path / "survey").read_text()
    for name in ("survey", "saved"):
        again, surveyed = read_map(tmp_path / name)
        assert surveyed == (name == "survey")
        assert all(map(np.array_equal, again, landmarks))
