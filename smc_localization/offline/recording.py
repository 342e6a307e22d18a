"""Opening a recording, and reading ROS 2 and ROS 1 bags."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from smc_localization.base.errors import InputError
from smc_localization.offline import older_layouts
from smc_localization.offline.bags.bag_file import Channel
from smc_localization.offline.bags.compression import expanded_message
from smc_localization.offline.bags.parts import Parts, cause_of, open_parts
from smc_localization.offline.carmen import CarmenLog, is_log
from smc_localization.offline.damage import DamageError
from smc_localization.offline.decoder_writers import Decoder
from smc_localization.offline.decoders import cdr_decoder, ros1_decoder, with_stencils
from smc_localization.offline.message_types import (
    BOXES,
    CAMERA_INFO,
    DETECTIONS,
    ODOMETRY,
    SCAN,
    TRANSFORMS,
    message_types,
    types_defined_by,
)

_SAME_LAYOUT = {"tf/msg/tfMessage": TRANSFORMS}
_standard_types = cache(message_types)


class Bag:
    """An open bag.

    Only standard types are read, so the bag's own definitions, which may be missing or unusable,
    are not needed. They are used for vision_msgs alone, whose layout has changed over the years.
    """

    def __init__(self, parts: Parts) -> None:
        self.path, self._files, self.warnings = parts
        self.logged_stamps: dict[int, int] = {}  # as CarmenLog has; a bag's are never changed
        counts = sum((file.counts() for file in self._files), Counter[Channel]())
        # The type of each topic that has messages. Of several, the commonest.
        self.topics = {c.topic: _kind(c) for c in sorted(counts, key=counts.__getitem__)}
        self._counts = {c: n for c, n in counts.items() if _kind(c) == self.topics[c.topic]}

    def count(self, topics: Collection[str]) -> int:
        """Return how many messages these topics have."""
        return sum(count for channel, count in self._counts.items() if channel.topic in topics)

    def messages(
        self, topics: Collection[str], as_links: Container[str] = ()
    ) -> Iterator[tuple[str, Any]]:
        """Yield the topic and body of each message, as recorded; raise DamageError at damage.

        as_links: topics of TF whose bodies only `links_of` will read, which spares their objects.
        """
        time = start = self._files[0].span()[0]
        try:
            wanted = (c for c in self._counts if c.topic in topics)
            decoders = {c: _as_links(c) if c.topic in as_links else _decoder(c) for c in wanted}
            if any(_kind(c) == TRANSFORMS and "static" not in c.topic for c in decoders):
                decoders |= {c: _when_read(c) for c in decoders if _kind(c) == ODOMETRY}
            for file in self._files if decoders else ():
                own = {n: (c.topic, decoders[c]) for n, c in file.channels.items() if c in decoders}
                for time, number, data in file.entries(own):  # noqa: B007
                    topic, decode = own[number]
                    try:
                        body = decode(data)
                    except Exception as error:
                        raise ValueError(f"on {topic}, {cause_of(error)}") from error
                    yield topic, body
        except Exception as error:  # each storage, compressor and decoder has errors of its own
            raise DamageError(
                f"the recording {self.path} is damaged {(time - start) / 1e9:,.1f} s in: "
                f"{cause_of(error)}"
            ) from error


Recording = Bag | CarmenLog


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Open a CARMEN log, a bag's folder, a file of one, or a folder that holds exactly one bag."""
    with ExitStack() as cleanup:
        try:
            recording = CarmenLog(path) if is_log(path) else Bag(open_parts(path, cleanup))
        except OSError as error:
            raise InputError(f"cannot read the recording {path}: {cause_of(error)}") from error
        yield recording


def _kind(channel: Channel) -> str:
    return _SAME_LAYOUT.get(channel.kind, channel.kind)


@cache
def _decoder(channel: Channel) -> Decoder:
    kind = _kind(channel)
    own = kind in (DETECTIONS, BOXES) and channel.definition
    types = types_defined_by(channel.definition, kind) if own else _standard_types(channel.ros1)
    decode = _maker(channel)(types, kind)
    if own and older_layouts.is_older(types):
        return lambda data: older_layouts.detections(decode(data))
    if kind in (ODOMETRY, SCAN):
        return with_stencils(decode, types, kind, not channel.ros1)
    if kind == CAMERA_INFO and channel.ros1:
        return lambda data: older_layouts.camera_info(decode(data))
    return decode


@cache
def _as_links(channel: Channel) -> Decoder:
    """Decode TF straight to what `links_of` gives."""
    types, make = _standard_types(channel.ros1), _maker(channel)
    flat = make(types, TRANSFORMS, flat=True)
    return with_stencils(flat, types, TRANSFORMS, not channel.ros1, flat=True)


def _maker(channel: Channel) -> Callable[..., Decoder]:
    return ros1_decoder if channel.ros1 else partial(cdr_decoder, unpacked=expanded_message)


@cache
def _when_read(channel: Channel) -> Decoder:
    """Put off decoding odometry until it is looked at. Beside TF, nearly none is."""
    topic, decode = channel.topic, _decoder(channel)

    class Unread:
        __slots__ = "_data", "child_frame_id", "header", "pose", "twist"

        def __init__(self, data: bytes) -> None:
            self._data = data

        def __getattr__(self, name: str) -> Any:
            try:
                whole = decode(self._data)
            except Exception as error:
                cause = f"a message on {topic} is damaged: {cause_of(error)}"
                raise DamageError(f"in the recording, {cause}") from error
            self.header, self.child_frame_id = whole.header, whole.child_frame_id
            self.pose, self.twist = whole.pose, whole.twist
            return getattr(whole, name)

    return Unread
