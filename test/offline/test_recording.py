import sqlite3
from contextlib import closing
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from drives import bag_of, damage, drive, ros1_copy
from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import StoragePlugin
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from smc_localization.base.errors import InputError
from smc_localization.offline.bag_writer import write_bag
from smc_localization.offline.damage import DamageError
from smc_localization.offline.message_types import ODOMETRY, SCAN
from smc_localization.offline.recording import open_recording
from smc_localization.pipeline.detections import camera_of, read_boxes, read_detections
from smc_localization.pipeline.messages import links_of
from smc_localization.sim import messages as build

FORMS = {
    "mcap folder": lambda folder: bag_of(folder, drive(3)),
    "mcap file": lambda folder: bag_of(folder, drive(3)) / "bag.mcap",
    "metadata": lambda folder: bag_of(folder, drive(3)) / "metadata.yaml",
    "folder above": lambda folder: bag_of(folder, drive(3)).parent,
    "sqlite folder": lambda folder: bag_of(folder, drive(3), storage=StoragePlugin.SQLITE3),
    "sqlite file": lambda folder: (
        bag_of(folder, drive(3), storage=StoragePlugin.SQLITE3) / "bag.db3"
    ),
    "ros 1": lambda folder: ros1_copy(bag_of(folder, drive(3))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_bag_gives_back_what_was_written(tmp_path, form):
    with open_recording(FORMS[form](tmp_path / "a drivé")) as recording:
        assert recording.topics["/scan"] == SCAN
        assert recording.count(["/scan", "/odom"]) == 31 + 61
        assert list(recording.messages([])) == []
        scans, odometry, transforms = (
            [body for _, body in recording.messages([topic])] for topic in ("/scan", "/odom", "/tf")
        )
        links = [links_of(body) for _, body in recording.messages(["/tf"], as_links=["/tf"])]
    assert links == list(map(links_of, transforms))
    np.testing.assert_array_equal(
        [scan.ranges for scan in scans], [m.body.ranges for m in drive(3) if m.topic == "scan"]
    )
    sent = [m.body.pose.pose.position.x for m in drive(3) if m.topic == "odom"]
    assert [body.pose.pose.position.x for body in odometry] == sent
    assert [body.transforms[0].transform.translation.x for body in transforms] == sent


def test_a_real_bag_without_definitions_decodes_as_rosbags_decodes_it(data_folder):
    path = data_folder / "turtlebot4" / "bag"
    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_GALACTIC)) as reader:
        wanted = [c for c in reader.connections if c.topic == "/odom"]
        theirs = [reader.deserialize(data, ODOMETRY) for _, _, data in reader.messages(wanted)]
    with open_recording(path) as recording:
        ours = [body for _, body in recording.messages(["/odom"])]
    assert len(ours) == 920
    assert list(map(essence, ours)) == list(map(essence, theirs))


def essence(odometry):
    header, place, turn = (
        odometry.header,
        odometry.pose.pose.position,
        odometry.pose.pose.orientation,
    )
    names = header.stamp.sec, header.stamp.nanosec, header.frame_id, odometry.child_frame_id
    return *names, place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w


def test_messages_come_up_to_the_damage(tmp_path):
    bag, read = bag_of(tmp_path, drive(60)), []
    damage(bag, 0.6)
    with (
        open_recording(bag) as recording,
        pytest.raises(DamageError, match=r"damaged [23]\d\.\d s"),
    ):
        read.extend(recording.messages(["/scan"]))
    assert 200 < len(read) < 400


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a/metadata.yaml"])
@pytest.mark.parametrize("content", [b"", b"not a bag\n" * 99, b"\xff\x00" * 999])
def test_a_file_that_is_no_bag_gets_one_line(tmp_path, name, content):
    (tmp_path / "a").mkdir()
    (tmp_path / name).write_bytes(content)
    with (
        pytest.raises(
            InputError, match=r"^(cannot read the recording|the recording .* is empty).*\Z"
        ),
        open_recording(tmp_path / name),
    ):
        pass


def test_what_is_wrong_with_a_path_is_named(tmp_path):
    def refusal(path):
        with pytest.raises(InputError) as caught, open_recording(path):
            pass
        return str(caught.value)

    assert "there is no recording" in refusal(tmp_path / "missing")
    assert "is not a recording" in refusal(tmp_path)
    assert "is empty" in refusal(bag_of(tmp_path, []))
    write_bag(tmp_path / "other", drive(1))
    assert "several bags" in refusal(tmp_path)
    file = tmp_path / "other" / "other.mcap"
    file.write_bytes(file.read_bytes()[:99])
    assert "cut short" in refusal(file)


def test_static_transforms_are_written_latched(tmp_path):
    with AnyReader([bag_of(tmp_path, drive(1))]) as reader:
        (connection,) = reader.topics["/tf_static"].connections
        assert connection.ext.offered_qos_profiles[0].durability is QosDurability.TRANSIENT_LOCAL


def test_a_bag_is_replaced_whole_or_not_at_all(tmp_path):
    def interrupted():
        yield from drive(1)
        raise KeyboardInterrupt

    bag_of(tmp_path, drive(1))
    bag = bag_of(tmp_path, drive(3))
    with pytest.raises(KeyboardInterrupt):
        write_bag(bag, interrupted())
    assert list(tmp_path.iterdir()) == [bag]
    with open_recording(bag) as recording:
        assert recording.count(["/scan"]) == 31


def test_a_bag_from_elsewhere_is_never_replaced(tmp_path):
    (tmp_path / "bag").mkdir()
    for name in ("metadata.yaml", "bag_0.mcap"):
        (tmp_path / "bag" / name).write_text("precious")
    with pytest.raises(InputError, match="exists already"):
        bag_of(tmp_path, drive(1))
    assert (tmp_path / "bag" / "bag_0.mcap").read_text() == "precious"


SENSORS = [
    build.detections_message(1, [build.Detection((1, 2, 3), "7", "5", np.diag([1.0, 2, 3]))]),
    build.boxes_message(2, [build.Box(10, 20, 4, 8, "5")]),
    build.camera_info_message(3, (64, 48), (50, 51, 32, 24)),
    build.radar_message(4, np.array([[9, 0.5, 0.25, -2, 7]])),
]


def bag_without_definitions(folder):
    bag = bag_of(folder, SENSORS, storage=StoragePlugin.SQLITE3)
    with closing(sqlite3.connect(bag / "bag.db3")) as database:  # as Humble records it
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version=3")
    return bag


@pytest.mark.parametrize(
    "form",
    [
        lambda folder: bag_of(folder, SENSORS),
        lambda folder: bag_of(folder, SENSORS, storage=StoragePlugin.SQLITE3),
        bag_without_definitions,
        lambda folder: ros1_copy(bag_of(folder, SENSORS)),
    ],
)
def test_vision_and_radar_are_read_from_every_form_of_bag(tmp_path, form):
    with open_recording(form(tmp_path)) as recording:
        objects, boxes, camera, radar = (body for _, body in recording.messages(recording.topics))
    np.testing.assert_equal(read_detections(objects), read_detections(SENSORS[0].body))
    assert read_boxes(boxes) == read_boxes(SENSORS[1].body)
    assert camera_of(camera).raw == (50, 51, 32, 24)
    assert (radar.returns[0].range, radar.returns[0].doppler_velocity) == (9, -2)


def test_the_vision_messages_of_noetic_are_read_by_their_own_layout(tmp_path):
    types = get_typestore(Stores.ROS1_NOETIC)
    for name, fields in {
        "ObjectHypothesisWithPose": "int64 id;float64 score;geometry_msgs/PoseWithCovariance pose",
        "BoundingBox2D": "geometry_msgs/Pose2D center;float64 size_x;float64 size_y",
        "Detection2D": "Header header;ObjectHypothesisWithPose[] results;BoundingBox2D bbox;"
        "sensor_msgs/Image source_img",
        "Detection2DArray": "Header header;Detection2D[] detections",
    }.items():
        types.register(get_types_from_msg(fields.replace(";", "\n"), f"vision_msgs/msg/{name}"))
    _, kind, _, new = SENSORS[1]
    header = Fields(seq=0, **vars(new.header))
    image = types.types["sensor_msgs/msg/Image"](header, 0, 0, "", 0, 0, np.zeros(0, np.uint8))
    result = Fields(id=5, score=0.9, pose=new.detections[0].results[0].pose)
    box = Fields(center=Fields(x=10, y=20, theta=0), size_x=4, size_y=8)
    item = Fields(header=header, results=[result], bbox=box, source_img=image)
    with rosbag1.Writer(tmp_path / "old.bag") as writer:
        data = types.serialize_ros1(Fields(header=header, detections=[item]), kind)
        writer.write(writer.add_connection("/boxes", kind, typestore=types), 1, data)
    with open_recording(tmp_path / "old.bag") as recording:
        ((_, old),) = recording.messages(["/boxes"])
    assert read_boxes(old) == read_boxes(new)
