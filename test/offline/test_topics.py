import copy

import pytest
from drives import bag_of, drive, on_topics

from smc_localization.base.errors import InputError
from smc_localization.offline.recording import open_recording
from smc_localization.offline.topics import Topics, find_topics
from smc_localization.pipeline.parameters import PipelineParameters

TWO_ROBOTS = {name: f"/a/{name} /b/{name}" for name in ("scan", "odom", "tf", "tf_static")}


def found(tmp_path, names, more=(), **given):
    with open_recording(bag_of(tmp_path, [*on_topics(drive(0), **names), *more])) as recording:
        return find_topics(recording, PipelineParameters(**given), given)


def test_a_namespace_and_unusual_names_need_no_option(tmp_path):
    names = {
        "scan": "/r/lidar/front",
        "odom": "/r/wheels",
        "tf": "/r/tf",
        "tf_static": "/r/tf_static",
    }
    expected = Topics(["/r/lidar/front"], ["/r/wheels"], ["/r/tf"], ["/r/tf_static"], [])
    assert found(tmp_path, names) == expected
    assert found(tmp_path, names, scan_topics="scan", odom_topic="odom") == expected


def test_every_lidar_is_used_once(tmp_path):
    rear = copy.deepcopy(drive(0)[-1])._replace(topic="/rear")
    rear.body.header.frame_id = "rear_laser"
    names = {"scan": "/scan /scan_filtered"}
    assert sorted(found(tmp_path, names, [rear]).scans) == ["/rear", "/scan"]
    assert found(tmp_path, names, [rear], scan_topics="scan").scans == ["/scan"]


@pytest.mark.parametrize("truth", ["/ground_truth/odom", "/odom_gt", "/base_pose_ground_truth"])
def test_ground_truth_is_not_taken_for_odometry(tmp_path, truth):
    assert found(tmp_path, {"odom": truth}).odometry == []
    assert found(tmp_path, {"odom": f"{truth} /wheels"}).odometry == ["/wheels"]


def test_the_topic_that_the_node_would_take_wins(tmp_path):
    assert found(tmp_path, {"odom": "/odom /camera/odom /filtered"}).odometry == ["/odom"]


@pytest.mark.parametrize("given", [{"scan_topics": "/b/scan"}, {"odom_topic": "b/odom"}])
def test_one_topic_picks_its_robot(tmp_path, given):
    expected = Topics(["/b/scan"], ["/b/odom"], ["/b/tf"], ["/b/tf_static"], [])
    assert found(tmp_path, TWO_ROBOTS, **given) == expected


@pytest.mark.parametrize(
    ("names", "given", "message"),
    [
        (TWO_ROBOTS, {}, "/a/odom or /b/odom: choose with -p odom_topic"),
        ({"odom": "/wheels /vio"}, {}, "/vio or /wheels"),
        ({"scan": "/raw /clean"}, {}, "/clean or /raw: choose with -p scan_topics"),
        ({}, {"scan_topics": "scna"}, "on scna .*it has them on /scan"),
        ({}, {"odom_topic": "/scan"}, "no nav_msgs/msg/Odometry messages on /scan"),
        ({"scan": ""}, {}, "no sensor_msgs/msg/LaserScan messages, only .*/odom"),
        ({"odom": "", "tf": ""}, {}, "no odometry"),
        ({"odom": "/truth", "tf": ""}, {}, "no odometry.*/truth is used only if"),
    ],
)
def test_what_is_ambiguous_or_missing_lists_the_choices(tmp_path, names, given, message):
    with pytest.raises(InputError, match=message):
        found(tmp_path, names, **given)
