"""Bags as recorders leave them: compressed, split, cut short. rosbags writes them."""

import shutil
import sqlite3
import struct
import tracemalloc
from contextlib import closing
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml
from drives import bag_of, converted, drive
from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin

from smc_localization.base.errors import InputError
from smc_localization.offline.bags.ros1 import Ros1File
from smc_localization.offline.recording import open_recording
from smc_localization.pipeline.messages import stamp_of

SECONDS = 20
FORMS = {
    "mcap": ("mcap",),
    "mcap_zstd_chunks": ("mcap", "zstd", "storage"),
    "mcap_zstd_file": ("mcap", "zstd", "file"),
    "sqlite": ("sqlite3",),
    "sqlite_zstd_file": ("sqlite3", "zstd", "file"),
    "sqlite_zstd_messages": ("sqlite3", "zstd", "message"),
    "plain.bag": (),
    "lz4.bag": ("", "lz4"),
    "bz2.bag": ("", "bz2"),
}


def essence(topic, body):
    content = np.float32(body.ranges).tobytes() if "scan" in topic else body.pose.pose.position.x
    return stamp_of(body), content


def sent(messages):
    return [essence(m.topic, m.body) for m in messages if m.topic in ("scan", "odom")]


def is_start_of(whole, part):
    """Of the last rows of a SQLite file, the long ones may have lain beyond the cut."""
    return part[:-5] == whole[: len(part) - 5] and set(part) <= set(whole)


def read(path):
    with open_recording(path) as bag:
        messages = [essence(*message) for message in bag.messages(["/scan", "/odom"])]
        assert bag.count(["/scan", "/odom"]) == len(messages)
        return messages, " ".join(bag.warnings)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    bag = bag_of(tmp_path_factory.mktemp("bags"), drive(SECONDS))
    return cache(lambda form: converted(bag, form, *FORMS[form]))


def copy_of(bag, folder):
    """Return the copy, and its file of messages."""
    if bag.is_file():
        return (shutil.copy(bag, folder / bag.name),) * 2
    copy = shutil.copytree(bag, folder / "why #1? 100%25 é")
    return copy, next(file for file in copy.iterdir() if file.suffix != ".yaml")


@pytest.mark.parametrize("form", FORMS)
def test_a_compressed_bag_reads_like_a_plain_one_and_so_does_its_file(original, tmp_path, form):
    for path in copy_of(original(form), tmp_path):
        assert read(path) == (sent(drive(SECONDS)), "")


@pytest.mark.parametrize("form", ["mcap", "sqlite_zstd_file", "sqlite_zstd_messages"])
@pytest.mark.parametrize("metadata", [None, b"", b"\0", b"rosbag2_bagfile_information:\n  v"])
def test_a_bag_without_usable_metadata_is_read_whole_and_says_so(
    original, tmp_path, form, metadata
):
    bag, _ = copy_of(original(form), tmp_path)
    (bag / "metadata.yaml").unlink()
    if metadata is not None:
        (bag / "metadata.yaml").write_bytes(metadata)
    messages, warnings = read(tmp_path)
    assert messages == sent(drive(SECONDS))
    assert "no readable metadata.yaml" in warnings


@pytest.mark.parametrize("form", [form for form in FORMS if form != "bz2.bag"])
def test_a_bag_that_is_cut_anywhere_is_read_up_to_there_and_says_so(original, tmp_path, form):
    bag, file = copy_of(original(form), tmp_path)
    data, whole = file.read_bytes(), sent(drive(SECONDS))
    for share in (*np.random.default_rng(0).uniform(0.3, 1, 4), 0.9999):
        file.write_bytes(data[: int(share * len(data))])
        messages, warnings = read(bag)
        assert is_start_of(whole, messages)
        assert len(messages) > (share - 0.2) * len(whole)
        assert "cut short" in warnings


@pytest.mark.parametrize("form", ["mcap", "sqlite", "plain.bag"])
def test_zeros_at_the_end_of_a_file_never_become_a_message(original, tmp_path, form):
    bag, file = copy_of(original(form), tmp_path)
    if form == "plain.bag":
        bag = file = as_while_recording(file)
    data, whole = file.read_bytes(), sent(drive(SECONDS))
    for block in np.random.default_rng(0).integers(20, len(data) // 4096, 8):
        file.write_bytes(data[: 4096 * block].ljust(len(data), b"\0"))
        messages, warnings = read(bag)
        assert is_start_of(whole, messages)
        assert len(messages) > (4096 * block / len(data) - 0.1) * len(whole)
        assert "cut short" in warnings


def test_a_compressed_file_that_ends_in_zeros_is_read_up_to_there(original, tmp_path):
    bag, file = copy_of(original("mcap_zstd_file"), tmp_path)
    data = file.read_bytes()
    file.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    messages, warnings = read(bag)
    assert len(messages) > 200
    assert is_start_of(sent(drive(SECONDS)), messages)
    assert "cut short" in warnings


def as_while_recording(bag):
    """Leave a ROS 1 bag as a killed recorder does: no summary, and no sizes in the last chunk."""
    with rosbag1.Reader(bag) as reader:
        last = reader.chunks[max(reader.chunks)]
    data = bytearray(bag.read_bytes()[: last.datapos + last.datasize])
    summary, size = data.index(b"index_pos=") + 10, data.rindex(b"size=", 0, last.datapos) + 5
    data[summary : summary + 8] = bytes(8)
    data[size : size + 4] = data[last.datapos - 4 : last.datapos] = bytes(4)
    (active := bag.with_suffix(".bag.active")).write_bytes(data)
    return active


@pytest.mark.parametrize("form", ["plain.bag", "lz4.bag", "bz2.bag"])
def test_the_bag_of_a_killed_ros_1_recorder_is_read(original, tmp_path, form):
    messages, warnings = read(as_while_recording(copy_of(original(form), tmp_path)[0]))
    whole = sent(drive(SECONDS))
    assert messages in (whole, whole[:-1])
    assert "was not closed" in warnings


def test_messages_that_a_killed_recorder_left_in_sqlites_log_are_read(original, tmp_path):
    bag, file = copy_of(original("sqlite"), tmp_path)
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        late = recorder.execute("SELECT * FROM messages WHERE id > 900").fetchall()
        recorder.executescript("DELETE FROM messages WHERE id > 900; PRAGMA journal_mode = WAL")
        recorder.execute("BEGIN")
        recorder.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", late)
        recorder.execute("COMMIT")
        left = shutil.copytree(bag, tmp_path / "left")
    assert read(left)[0] == sent(drive(SECONDS))


def split_bag(folder, suffix, cuts):
    """Write the stretches of a drive between these seconds as the files of one bag."""
    (folder / "split").mkdir()
    storage = StoragePlugin.SQLITE3 if suffix == ".db3" else StoragePlugin.MCAP
    messages, names = drive(SECONDS), []
    for start, stop in cuts:
        part = [m for m in messages if start <= (m.stamp - messages[0].stamp) / 1e9 < stop]
        bag = bag_of(folder, part, storage=storage)
        file = converted(bag, "part.bag") if suffix == ".bag" else bag / f"bag{suffix}"
        names.append(f"run_{len(names) + 9}{suffix}")  # 10 is before 9 in the alphabet
        file.rename(folder / "split" / names[-1])
        shutil.rmtree(bag)
    if suffix != ".bag":
        metadata = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
        (folder / "split" / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return folder / "split"


@pytest.mark.parametrize("suffix", [".mcap", ".db3", ".bag"])
def test_a_split_bag_is_read_in_order_with_or_without_its_metadata(tmp_path, suffix):
    bag = split_bag(tmp_path, suffix, pairwise([0, 7, 9, 99]))
    assert read(bag) == (sent(drive(SECONDS)), "")
    (bag / "metadata.yaml").unlink(missing_ok=True)
    (bag / f"run_12{suffix}").touch()  # begun as the power went
    messages, warnings = read(bag)
    assert messages == sent(drive(SECONDS))
    assert f"run_12{suffix} is cut short" in warnings


def test_a_missing_part_is_named_and_separate_drives_are_not_joined(tmp_path):
    bag = split_bag(tmp_path, ".mcap", pairwise([0, 2, 18, 99]))
    (bag / "run_10.mcap").unlink()
    assert "run_10.mcap is missing" in read(bag)[1]
    (bag / "metadata.yaml").unlink()
    with pytest.raises(InputError, match="several bags"):
        read(bag)


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_bag_written_topic_by_topic_is_read_by_time(tmp_path, storage):
    by_topic = sorted(drive(SECONDS), key=lambda message: message.topic)
    in_time = sorted(by_topic, key=lambda message: message.stamp)
    assert read(bag_of(tmp_path, by_topic, storage=storage))[0] == sent(in_time)


def test_a_real_ros_1_bag_gives_the_bytes_that_rosbags_reads(data_folder):
    (path,) = (data_folder / "ti_mmwave").iterdir()
    with AnyReader([path]) as reader:
        theirs = [(time, link.topic, data) for link, time, data in reader.messages()]
    file = Ros1File(path)
    ours = [(time, file.channels[n].topic, data) for time, n, data in file.entries(file.channels)]
    assert len(ours) > 100
    assert sorted(ours) == sorted(theirs)
    assert [time for time, *_ in ours] == [time for time, *_ in theirs]


def test_half_of_a_real_sqlite_bag_is_read(data_folder, tmp_path):
    (file,) = (data_folder / "turtlebot4" / "bag").glob("*.db3")
    (tmp_path / "half.db3").write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    half, whole = read(tmp_path / "half.db3")[0], read(file)[0]
    assert len(half) > 0.45 * len(whole)
    assert is_start_of(whole, half)


def peak_of_reading(bag):
    tracemalloc.start()
    with open_recording(bag) as recording:
        count = sum(1 for _ in recording.messages(["/scan"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, count


@pytest.fixture(scope="module")
def eight_laps(tmp_path_factory):
    """A bag of over 10 MB."""
    laps = [m._replace(stamp=m.stamp + lap * 10**11) for lap in range(8) for m in drive(SECONDS)]
    return bag_of(tmp_path_factory.mktemp("laps"), laps)


@pytest.mark.parametrize("form", [form for form in FORMS if form != "bz2.bag"])
def test_a_bag_is_streamed_however_it_is_compressed(original, eight_laps, form):
    read(original(form))  # the decoders are made once
    short, _ = peak_of_reading(original(form))
    long, count = peak_of_reading(converted(eight_laps, form, *FORMS[form]))
    assert count > 1600
    assert long < short + 1_000_000


@pytest.mark.parametrize("form", ["mcap_zstd_chunks", "mcap_zstd_file", "sqlite_zstd_file"])
def test_a_split_bag_is_streamed(original, tmp_path, form):
    (file,) = (file for file in original(form).iterdir() if file.suffix != ".yaml")
    names = [Path(shutil.copy(file, tmp_path / f"{part}_{file.name}")).name for part in range(8)]
    metadata = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
    (tmp_path / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    read(file)
    (short, _), (long, count) = peak_of_reading(file), peak_of_reading(tmp_path)
    assert count > 1600
    assert long < short + 1_000_000


def test_mcap_records_may_be_extended_and_unknown_ones_are_passed_over(original, tmp_path):
    data = (original("mcap_zstd_chunks") / "mcap_zstd_chunks.mcap").read_bytes()
    parts, at = [data[:8]], 8
    while at < len(data) - 8:
        code, size = struct.unpack_from("<BQ", data, at)
        body = data[at + 9 : at + 9 + size] + b"\xff" * 21 * (code not in (2, 5))
        parts += [b"\x80" + bytes(8)] * (code == 6) + [struct.pack("<BQ", code, len(body)), body]
        at += 9 + size
    (tmp_path / "later.mcap").write_bytes(b"".join([*parts, data[-8:]]))
    assert read(tmp_path / "later.mcap") == (sent(drive(SECONDS)), "")


def test_a_type_is_known_by_either_spelling_and_only_in_ross_encodings(original, tmp_path):
    bag, file = copy_of(original("sqlite"), tmp_path)
    with closing(sqlite3.connect(file)) as database:
        database.executescript(
            "UPDATE topics SET type = replace(type, '/msg/', '/'), name = '/' || name;"
            "UPDATE topics SET serialization_format = 'json' WHERE name = '//tf'"
        )
    assert read(bag) == (sent(drive(SECONDS)), "")
    with open_recording(bag) as recording:
        assert recording.topics["/tf"] == "tf2_msgs/msg/TFMessage in json"
