"""The learner's place in `labels` and `feedback`."""

import logging
from collections.abc import Mapping, Sequence
from itertools import takewhile
from math import inf
from operator import attrgetter
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from stimmung.streams.learner import Bookmark

log = logging.getLogger(__name__)

_BATCH_RECORDS = 2_000


class Backlog(NamedTuple):
    records: int
    expired: int


class Cursor:
    """Reads on from bookmarks. In a backlog, feedback waits for the posts that came before it.

    Otherwise it would run ahead of them, and could not be scored against what they were served.
    """

    def __init__(
        self, consumer: AIOKafkaConsumer, labels_topic: str, bookmarks: Mapping[str, Bookmark]
    ) -> None:
        self.bookmarks = dict(bookmarks)
        self._consumer = consumer
        self._labels_topic = labels_topic
        self._unverified: set[TopicPartition] = set()
        self._held: dict[TopicPartition, list[ConsumerRecord]] = {}
        self._starts: dict[TopicPartition, int] = {}
        self._ends: dict[TopicPartition, int] = {}

    async def start(self, partitions: Sequence[TopicPartition]) -> None:
        self._consumer.assign(partitions)
        self._starts = await self._consumer.beginning_offsets(partitions)
        self._ends = await self._consumer.end_offsets(partitions)
        for partition in partitions:
            bookmark = self.bookmarks.get(_name(partition))
            if bookmark and self._starts[partition] <= bookmark.offset < self._ends[partition]:
                # The bookmarked record is read again, to see that it is the same one.
                self._consumer.seek(partition, bookmark.offset)
                self._unverified.add(partition)
            else:
                self._consumer.seek(partition, self._starts[partition])
            if bookmark and (missed := self._starts[partition] - bookmark.offset - 1) > 0:
                log.warning("%d records of %s have expired unread.", missed, _name(partition))

    async def next(self) -> tuple[list[ConsumerRecord], list[ConsumerRecord]]:
        """New records of `labels`, and of `feedback`. It makes a new dict of `bookmarks`."""
        self.bookmarks = dict(self.bookmarks)
        served, gold = [], []
        wait = 0 if self._held and await self._horizon() == inf else 1000
        fetched = await self._consumer.getmany(timeout_ms=wait, max_records=_BATCH_RECORDS)
        for partition, records in fetched.items():
            records = self._verified(partition, records)
            if partition.topic == self._labels_topic:
                served += self._passed(partition, records)
            elif records:
                self._held[partition] = records
                self._consumer.pause(partition)
        horizon = await self._horizon() if self._held else inf
        for partition, records in list(self._held.items()):
            due = list(takewhile(lambda record: record.timestamp <= horizon, records))
            gold += self._passed(partition, due)
            del records[: len(due)]
            if not records:
                del self._held[partition]
                self._consumer.resume(partition)
        return served, sorted(gold, key=attrgetter("timestamp"))

    async def positions(self) -> dict[TopicPartition, int]:
        """Each partition's first offset that `next` has not returned."""
        return {
            partition: self._held[partition][0].offset
            if partition in self._held
            else await self._consumer.position(partition)
            for partition in self._ends
        }

    async def lag(self) -> int:
        return sum(
            (self._consumer.highwater(partition) or self._ends[partition]) - position
            for partition, position in (await self.positions()).items()
        )

    async def has_caught_up(self) -> bool:
        """With what was there at the start."""
        return all(at >= self._ends[one] for one, at in (await self.positions()).items())

    def backlog(self, topic: str) -> Backlog:
        """As it was at the start."""
        starts, ends = (
            sum(offset for partition, offset in offsets.items() if partition.topic == topic)
            for offsets in (self._starts, self._ends)
        )
        return Backlog(ends - starts, starts)

    async def _horizon(self) -> float:
        """The time up to which all of the backlog of `labels` has been read."""
        behind = [
            self.bookmarks.get(_name(partition))
            for partition, position in (await self.positions()).items()
            if partition.topic == self._labels_topic and position < self._ends[partition]
        ]
        return min((bookmark.timestamp if bookmark else -inf for bookmark in behind), default=inf)

    def _verified(
        self, partition: TopicPartition, records: list[ConsumerRecord]
    ) -> list[ConsumerRecord]:
        if partition not in self._unverified:
            return records
        self._unverified.remove(partition)
        if self.bookmarks[_name(partition)] == (records[0].offset, records[0].timestamp):
            return records[1:]
        log.warning("%s was recreated, and is read from its start.", _name(partition))
        self._consumer.seek(partition, self._starts[partition])
        return []

    def _passed(
        self, partition: TopicPartition, records: list[ConsumerRecord]
    ) -> list[ConsumerRecord]:
        if records:
            self.bookmarks[_name(partition)] = Bookmark(records[-1].offset, records[-1].timestamp)
        return records


def _name(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"
