"""The SQLite files of ROS 2 bags."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from smc_localization.offline.bags.bag_file import STRETCH_SIZE, BagFile, Channel, Entry, Stretch
from smc_localization.offline.bags.sqlite_pages import Pages

_MAGIC = b"SQLite format 3\0"
_DEFINITIONS = (
    "SELECT topic_type, encoded_message_definition FROM message_definitions "
    "WHERE encoding = 'ros2msg'"
)
_TOPICS = "SELECT id, name, type, serialization_format FROM topics"
_SURVEY = "SELECT topic_id, min(timestamp), max(timestamp), count(*) FROM messages GROUP BY 1"


class SqliteFile(BagFile):
    """SQLite reads it if it can. If not, the messages are taken from what pages are left."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            if not _MAGIC.startswith(file.read(len(_MAGIC))):
                raise ValueError("it does not start as a .db3 file does")
        self._spans: dict[int, tuple[int, int]] = {}  # of each channel
        try:
            with closing(self._connect()) as database:
                self._read_topics(database)
                self._survey(database)
        except sqlite3.DatabaseError:
            self.is_cut = True
        with path.open("rb") as file, suppress(ValueError):
            pages = Pages(file)
            # SQLite reads zeros where a part of a page is missing.
            self.is_cut |= pages.are_incomplete and not self._has_log()
            if self.is_cut:
                self._survey_pages(pages)

    def _runs(self, channels: Collection[int]) -> Iterator[Iterable[Entry]]:
        if self.is_cut:
            with self.path.open("rb") as file:
                pages = Pages(file)
                yield from self._in_order(
                    channels,
                    lambda s: (e for e in pages.messages(s.offset, s.stop) if e[1] in channels),
                )
        elif spans := [self._spans[channel] for channel in channels if channel in self._spans]:
            query = (
                "SELECT timestamp, topic_id, data FROM messages WHERE timestamp BETWEEN ? AND ? "
                f"AND topic_id IN ({','.join('?' * len(channels))}) ORDER BY timestamp, id"
            )
            firsts, lasts = zip(*spans, strict=True)
            with closing(self._connect()) as database:
                yield database.execute(query, (min(firsts), max(lasts), *channels))

    def _has_log(self) -> bool:
        """Say whether a recorder has left its last messages in a write-ahead log."""
        log = Path(f"{self.path}-wal")
        return log.is_file() and log.stat().st_size > 0

    def _connect(self) -> sqlite3.Connection:
        # `immutable` needs no right to write in the folder, but would pass over the log.
        mode = "mode=ro" if self._has_log() else "immutable=1"
        database = sqlite3.connect(f"{self.path.absolute().as_uri()}?{mode}", uri=True)
        database.execute("PRAGMA writable_schema = ON")  # accepts a file that is too short
        database.execute("PRAGMA cache_size = 32")  # pages; each is read once, into warm memory
        return database

    def _read_topics(self, database: sqlite3.Connection) -> None:
        definitions = {}
        with suppress(sqlite3.DatabaseError):  # Humble stores none
            definitions = dict(database.execute(_DEFINITIONS))
        for number, topic, kind, encoding in database.execute(_TOPICS):
            definition = definitions.get(kind, "")
            self.channels[number] = Channel.of(str(topic), str(kind), definition, str(encoding))

    def _survey(self, database: sqlite3.Connection) -> None:
        whole = Stretch(0, self.size)
        for channel, first, last, count in database.execute(_SURVEY):
            whole.note(channel, first, last, count)
            self._spans[channel] = first, last
        self.stretches = [whole]

    def _survey_pages(self, pages: Pages) -> None:
        self.stretches = []
        for offset in range(0, self.size, STRETCH_SIZE):
            self.stretches.append(stretch := Stretch(offset, offset + STRETCH_SIZE))
            for time, channel, _ in pages.messages(stretch.offset, stretch.stop):
                stretch.note(channel, time, time)
