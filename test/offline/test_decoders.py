"""The decoders against rosbags, on random messages of every type that it knows."""

from contextlib import suppress
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from smc_localization.offline.decoders import cdr_decoder, ros1_decoder, with_stencils
from smc_localization.offline.message_types import (
    DETECTIONS,
    ODOMETRY,
    SCAN,
    TRANSFORMS,
    message_types,
)
from smc_localization.pipeline.messages import links_of


def random_value(types, layout, random):
    node, details = layout
    if node == Nodetype.NAME:
        fields = types.fielddefs[details][1]
        return Fields(**{name: random_value(types, part, random) for name, part in fields})
    if node == Nodetype.BASE and details[0] == "string":
        return "aébcdefgh"[: random.integers(9)]
    if node == Nodetype.BASE:
        return random_numbers(details[0], 1, random).item()
    item, length = details
    count = length if node == Nodetype.ARRAY else random.integers(3)
    if item[0] == Nodetype.BASE and item[1][0] != "string":
        return random_numbers(item[1][0], count, random)
    return [random_value(types, item, random) for _ in range(count)]


def random_numbers(name, count, random):
    kind = np.dtype({"char": "uint8"}.get(name, name))
    return random.uniform(-100 * (kind.kind != "u"), 100, count).astype(kind)


def plain(value, names_from):
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if isinstance(value, list):
        return [plain(*pair) for pair in zip(value, names_from, strict=True)]
    if hasattr(names_from, "__msgtype__"):
        names = [n for n in vars(names_from) if n.islower() and not n.startswith(("_", "struc"))]
        return {name: plain(getattr(value, name), getattr(names_from, name)) for name in names}
    return type(value), value


@pytest.mark.parametrize("ros1", [False, True])
def test_every_type_is_decoded_as_rosbags_decodes_it(ros1):
    types, random = message_types(ros1), np.random.default_rng(0)
    assert len(types.fielddefs) > 100
    for kind in types.fielddefs:
        decode = (ros1_decoder if ros1 else cdr_decoder)(types, kind)
        for turn in range(4):
            message = random_value(types, (Nodetype.NAME, kind), random)
            if ros1:
                data = bytes(types.serialize_ros1(message, kind))
                ours, theirs = decode(data), types.deserialize_ros1(data, kind)
            else:
                data = bytes(types.serialize_cdr(message, kind, little_endian=turn > 0))
                ours, theirs = decode(data), types.deserialize_cdr(data, kind)
            assert plain(ours, theirs) == plain(theirs, theirs), kind


@pytest.mark.parametrize("kind", [SCAN, ODOMETRY, DETECTIONS])
def test_padding_is_accepted_and_a_message_of_another_length_is_not(kind):
    types = message_types()
    message = random_value(types, (Nodetype.NAME, kind), np.random.default_rng(1))
    data = bytes(types.serialize_cdr(message, kind))
    decode, accepted = cdr_decoder(types, kind), []
    for length in range(len(data) + 9):
        with suppress(Exception):
            decode((data + bytes(8))[:length])
            accepted.append(length - len(data))
    assert accepted == [0, 1, 2, 3]


def test_a_field_may_have_the_name_of_a_python_keyword():
    types = get_typestore(Stores.EMPTY)
    types.register(get_types_from_msg("int32 from\nint32 to", "a/msg/Span"))
    span = ros1_decoder(types, "a/msg/Span")(bytes([1, 0, 0, 0, 2, 0, 0, 0]))
    assert (span.from_, span.to) == (1, 2)


@pytest.mark.parametrize("ros1", [False, True])
def test_flat_transforms_are_the_links_of_the_whole_message(ros1):
    types, random, count = message_types(ros1), np.random.default_rng(2), 0
    decode = (ros1_decoder if ros1 else cdr_decoder)(types, TRANSFORMS, flat=True)
    for _ in range(20):
        message = random_value(types, (Nodetype.NAME, TRANSFORMS), random)
        data = (types.serialize_ros1 if ros1 else types.serialize_cdr)(message, TRANSFORMS)
        assert decode(bytes(data)) == (list(links_of(message)),)
        count += len(message.transforms)
    assert count > 10


def redrawn(value, random):
    """Return a message with the same texts and lengths, and other numbers."""
    if isinstance(value, np.ndarray):
        return random_numbers(value.dtype.name, len(value), random)
    if isinstance(value, list):
        return [redrawn(each, random) for each in value]
    if isinstance(value, Fields):
        return Fields(**{name: redrawn(part, random) for name, part in vars(value).items()})
    return value if isinstance(value, str) else type(value)(random.uniform(0, 100))


@pytest.mark.parametrize("ros1", [False, True])
@pytest.mark.parametrize("kind", [SCAN, ODOMETRY, TRANSFORMS])
def test_stencils_take_over_and_give_what_rosbags_gives(kind, ros1):
    types, random, slow = message_types(ros1), np.random.default_rng(3), []
    general = (ros1_decoder if ros1 else cdr_decoder)(types, kind)
    decode = with_stencils(lambda data: slow.append(data) or general(data), types, kind, not ros1)
    shapes = [random_value(types, (Nodetype.NAME, kind), random) for _ in range(4)]
    for turn in range(2000):
        message = redrawn(shapes[random.integers(4)], random)
        if ros1:
            data = bytes(types.serialize_ros1(message, kind))
        else:
            data = bytes(types.serialize_cdr(message, kind, little_endian=turn % 50 > 0))
        data = data.replace("aé".encode(), random.choice([b"xyz", "aé".encode()], p=[0.1, 0.9]))
        theirs = (types.deserialize_ros1 if ros1 else types.deserialize_cdr)(data, kind)
        assert plain(decode(data), theirs) == plain(theirs, theirs)
    assert len(slow) < 1400


def test_a_stencil_refuses_what_the_general_decoder_refuses():
    types, random = message_types(), np.random.default_rng(4)
    general = cdr_decoder(types, TRANSFORMS, flat=True)
    decode = with_stencils(general, types, TRANSFORMS, cdr=True, flat=True)
    link = random_value(types, (Nodetype.NAME, "geometry_msgs/msg/TransformStamped"), random)
    data = bytes(types.serialize_cdr(Fields(transforms=[link, link]), TRANSFORMS))
    for _ in range(300):
        decode(data)

    def outcome(decoder, data):
        with suppress(Exception):
            return repr(decoder(data))

    spoilt = [data[:at] + b"\xff" + data[at + 1 :] for at in range(len(data))]
    outcomes = [outcome(decode, each) for each in spoilt]
    assert outcomes == [outcome(general, each) for each in spoilt]
    assert 10 < outcomes.count(None) < len(data) / 2
