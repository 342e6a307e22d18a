import copy

import numpy as np
import pytest
from drives import bag_of, drive, on_topics

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import IDENTITY
from smc_localization.offline.recording import open_recording
from smc_localization.offline.topics import Topics, find_topics, topics_of
from smc_localization.pipeline.parameters import PipelineParameters
from smc_localization.sim import messages as build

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
    expected = Topics(
        {"scan_topics": ["/r/lidar/front"]}, ["/r/wheels"], ["/r/tf"], ["/r/tf_static"], []
    )
    assert found(tmp_path, names) == expected
    assert found(tmp_path, names, scan_topics="scan", odom_topic="odom") == expected


def test_every_lidar_is_used_once(tmp_path):
    rear = copy.deepcopy(drive(0)[-1])._replace(topic="/rear")
    rear.body.header.frame_id = "rear_laser"
    names = {"scan": "/scan /scan_filtered"}
    assert sorted(found(tmp_path, names, [rear]).sensor_names()) == ["/rear", "/scan"]
    assert found(tmp_path, names, [rear], scan_topics="scan").sensor_names() == ["/scan"]


@pytest.mark.parametrize("truth", ["/ground_truth/odom", "/odom_gt", "/base_pose_ground_truth"])
def test_ground_truth_is_not_taken_for_odometry(tmp_path, truth):
    assert found(tmp_path, {"odom": truth}).odometry == []
    assert found(tmp_path, {"odom": f"{truth} /wheels"}).odometry == ["/wheels"]


def test_the_topic_that_the_node_would_take_wins(tmp_path):
    assert found(tmp_path, {"odom": "/odom /camera/odom /filtered"}).odometry == ["/odom"]


@pytest.mark.parametrize("given", [{"scan_topics": "/b/scan"}, {"odom_topic": "b/odom"}])
def test_one_topic_picks_its_robot(tmp_path, given):
    expected = Topics({"scan_topics": ["/b/scan"]}, ["/b/odom"], ["/b/tf"], ["/b/tf_static"], [])
    assert found(tmp_path, TWO_ROBOTS, **given)[:5] == expected[:5]


@pytest.mark.parametrize(
    ("names", "given", "message"),
    [
        (TWO_ROBOTS, {}, "/a/odom or /b/odom: choose with -p odom_topic"),
        ({"odom": "/wheels /vio"}, {}, "/vio or /wheels"),
        ({"scan": "/raw /clean"}, {}, "/clean or /raw: choose with -p scan_topics"),
        ({}, {"scan_topics": "scna"}, "on scna .*it has them on /scan"),
        ({}, {"odom_topic": "/scan"}, "no nav_msgs/msg/Odometry messages on /scan"),
        ({"scan": ""}, {}, "no sensor to use: no LaserScan, .*only .*/odom"),
        ({"odom": "", "tf": ""}, {}, "no odometry"),
        ({"odom": "/truth", "tf": ""}, {}, "no odometry.*/truth is used only if"),
    ],
)
def test_what_is_ambiguous_or_missing_lists_the_choices(tmp_path, names, given, message):
    with pytest.raises(InputError, match=message):
        found(tmp_path, names, **given)


def cloud(topic, frame, fields="x y z intensity"):
    return build.cloud_message(1, np.ones(3, [(f, "f4") for f in fields.split()]), topic, frame)


def camera_info(topic, frame):
    return build.camera_info_message(1, (64, 48), (50, 50, 32, 24), topic=topic, frame=frame)


EVERYTHING = [
    cloud("/ouster/points", "os_lidar"),
    cloud("/ouster/points_filtered", "os_lidar"),
    cloud("/scan_as_cloud", "laser"),
    cloud("/front/targets", "front", "x y z range_rate rcs"),
    cloud("/mmwave/pcl", "ti"),
    cloud("/rear/cloud", "rear", "x y z doppler"),
    build.radar_message(1, np.ones((2, 5)), "/rear/returns", "rear"),
    cloud("/zed/cloud", "zed", "x y z rgb"),
    cloud("/cloud_registered", "odom"),
    build.detections_message(1, [], "/zed/objects", "zed"),
    build.detections_message(1, [], "/zed/markers", "zed"),
    build.detections_message(1, [], "/tracked", "map"),
    build.boxes_message(1, [], "/yolo/boxes", "right"),
    camera_info("/left/camera_info", "left"),
    camera_info("/right/camera_info", "right"),
    build.odometry_message(1, IDENTITY, topic="/zed/odom"),
]


def test_every_sensor_is_found_once_and_what_is_none_is_left_out(tmp_path):
    topics = found(tmp_path, {}, EVERYTHING)
    assert topics.parameters() == {
        "scan_topics": "/scan",
        "cloud_topics": "/ouster/points",
        "radar_topics": "/front/targets,/mmwave/pcl,/rear/returns",
        "detection_topics": "/zed/markers,/zed/objects",
        "box_topics": "/yolo/boxes",
        "camera_info_topics": "/right/camera_info",
        "odom_topic": "/odom",
    }
    assert len(topics.unused) == 6
    assert "depth camera" in topics.unused["/zed/cloud"]
    assert found(tmp_path, {}, EVERYTHING, **topics.parameters())[:5] == topics[:5]
    assert topics_of([*on_topics(drive(0), scan="/scan", odom="/odom"), *EVERYTHING]) == topics


def test_a_parameter_overrules_the_search_and_an_empty_one_turns_a_kind_off(tmp_path):
    given = {"radar_topics": "/ouster/points", "cloud_topics": "/zed/cloud", "box_topics": ""}
    assert found(tmp_path, {}, EVERYTHING, **given).sensors == {
        "scan_topics": ["/scan"],
        "cloud_topics": ["/zed/cloud"],
        "radar_topics": ["/ouster/points"],
        "detection_topics": ["/zed/markers", "/zed/objects"],
    }


def test_a_drone_with_only_tags_does_not_take_our_own_output_for_odometry(tmp_path):
    tags = build.tags_message(1, [(build.tag_frame(7), IDENTITY)])
    topics = found(tmp_path, {"scan": "", "odom": "/mavros/vio /corrected_odom"}, [tags])
    assert topics.names() == ["/mavros/vio", "/tf", "/tf_static"]


def test_another_robots_camera_is_left_out(tmp_path):
    cameras = [build.detections_message(1, [], f"/{name}/seen", name) for name in "ab"]
    topics = found(tmp_path, TWO_ROBOTS, cameras, scan_topics="/b/scan")
    assert topics.sensor_names() == ["/b/scan", "/b/seen"]
    assert topics.unused == {"/a/seen": "it is another robot's"}


def test_the_ti_radar_bag_is_read_and_all_that_it_lacks_is_named(data_folder):
    with open_recording(data_folder / "ti_mmwave") as recording:
        sizes = [cloud.width for _, cloud in recording.messages(["/ti_mmwave/radar_scan_pcl"])]
        with pytest.raises(InputError, match=r"no odometry.*stamps on .*pcl are zero.*no frame"):
            find_topics(recording, PipelineParameters(), {})
    assert (len(sizes), min(sizes), max(sizes)) == (412, 19, 87)
