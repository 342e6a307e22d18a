"""What a file of a bag offers, whatever its format."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

Entry = tuple[int, int, bytes]  # when a message was recorded, its channel's number, and its data

STRETCH_SIZE = 2**20  # bytes, where the file does not group its messages by itself
_NEVER = 2**64
_TIME = itemgetter(0)


class Channel(NamedTuple):
    """A topic, as one file stores it."""

    topic: str
    kind: str  # as ROS 2 spells it
    definition: str  # in the .msg language, or empty
    ros1: bool

    @classmethod
    def of(cls, topic: str, kind: str, definition: str, encoding: str) -> "Channel":
        """Take names as they were recorded. What is not in ROS's encodings has no known type."""
        if kind.count("/") == 1:  # as ROS 1 and some converters spell it
            kind = kind.replace("/", "/msg/")
        if encoding.lower() not in ("cdr", "ros1", ""):
            kind = f"{kind} in {encoding}"
        return cls(re.sub("//+", "/", topic), kind, definition, encoding == "ros1")


@dataclass(slots=True)
class Stretch:
    """A range of a file's bytes, and the messages in it."""

    offset: int
    stop: int
    first: int = _NEVER  # times
    last: int = -_NEVER
    counts: Counter[int] = field(default_factory=Counter)  # by channel

    def note(self, channel: int, first: int, last: int, count: int = 1) -> None:
        """Add messages of one channel."""
        self.first, self.last = min(self.first, first), max(self.last, last)
        self.counts[channel] += count


class BagFile:
    """A file that has been surveyed. It is open only while its messages are read."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        self.channels: dict[int, Channel] = {}
        self.stretches: list[Stretch] = []
        self.is_cut = False  # its recorder did not finish it, or its end is lost

    def entries(self, channels: Collection[int]) -> Iterator[Entry]:
        """Yield these channels' messages in the order of their times. Damage raises anything."""
        return chain.from_iterable(self._runs(channels))

    def _runs(self, channels: Collection[int]) -> Iterator[Iterable[Entry]]:
        """Yield those entries, many at a time."""
        raise NotImplementedError

    def counts(self) -> Counter[Channel]:
        """Return how many messages each channel has."""
        counts: Counter[Channel] = Counter()
        for stretch in self.stretches:
            for number in stretch.counts.keys() & self.channels.keys():
                counts[self.channels[number]] += stretch.counts[number]
        return counts

    def span(self) -> tuple[int, int]:
        """Return the times of the first and the last message, of which there must be one."""
        return min(s.first for s in self.stretches), max(s.last for s in self.stretches)

    def _in_order(
        self, channels: Collection[int], read: Callable[[Stretch], Iterable[Entry]]
    ) -> Iterator[list[Entry]]:
        """Merge what `read` gives of these channels, holding only the stretches that overlap."""
        wanted = (s for s in self.stretches if not s.counts.keys().isdisjoint(channels))
        held: list[Entry] = []
        for stretch in sorted(wanted, key=attrgetter("first")):
            done = bisect_left(held, stretch.first, key=_TIME)
            yield held[:done]
            del held[:done]
            held += read(stretch)
            held.sort(key=_TIME)
        yield held
