"""Makes one Faust event a slice of many records, and commits only slices that were delivered.

Stock Faust spends four asyncio tasks on each record, and acknowledges events that failed or that
it skipped in a rebalance. All use of its private methods is in this module, which is why its
version is pinned.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any, NamedTuple

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from stimmung.schemas.errors import StimmungError

_SLICE_RECORDS = 2_000
_SLICE_BYTES = 500_000
# A partition that misses a fetch waits for its end, and Faust's lasts 1.5 seconds.
_FETCH_WAIT_MS = 50


@dataclass
class _Pass:
    """An unbroken reading of a partition: how far it is fetched, and how far delivered."""

    fetched: int
    delivered: int


class _Step(NamedTuple):
    reading: _Pass
    start: int
    stop: int


@dataclass(repr=False)
class Slice:
    """Records of one topic. They hold posts, so it has no `repr` that could reach a log."""

    records: list[ConsumerRecord] = field(default_factory=list)
    steps: dict[TP, _Step] = field(default_factory=dict)
    size: int = 0

    @property
    def shows_backlog(self) -> bool:
        return self.size >= _SLICE_BYTES / 2


class SlicingConsumer(driver.Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._passes: dict[TP, _Pass] = {}
        # Faust drops an event whose offset it has seen, so these lie above every real one.
        self._event_numbers = count(2**62)

    def mark_delivered(self, some: Slice) -> None:
        """Call this in order, once everything made from the slice is in Kafka."""
        for partition, (reading, start, stop) in some.steps.items():
            if start == reading.delivered:
                reading.delivered = stop
            elif not self.app.rebalancing and reading is self._passes.get(partition):
                # A rebalance drops slices and then reads them again; nothing else may drop one.
                raise StimmungError(f"the Kafka consumer has skipped records of {partition.topic}")

    async def progress(self) -> dict[TopicPartition, int]:
        """For each partition of this worker, the first offset that it has not dealt with."""
        thread, progress = self._thread, {}
        for partition in self.assignment():
            # Not through Faust's queue of calls, where one that hangs cannot be cancelled.
            asking = thread._ensure_consumer().position(TopicPartition(*partition))
            position = await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(asking, thread.thread_loop)
            )
            # Only the position passes the markers that a transactional producer leaves.
            reading = self._passes.get(partition)
            busy = reading and reading.delivered < reading.fetched
            progress[TopicPartition(*partition)] = (
                reading.delivered if reading and busy else position
            )
        return progress

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        # Another worker may have gone further in the meantime.
        self._passes.clear()
        await super().on_partitions_assigned(assigned, generation_id)

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue holds up fetching by itself. Faust would also sleep for a second."""

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Slices span partitions: for a few dozen posts, most of a stage's cost is fixed."""
        fetched = await super()._getmany(active_partitions, timeout)
        by_topic: dict[str, list[Slice]] = defaultdict(lambda: [Slice()])
        for partition, records in fetched.items():
            if records:
                self._add(TP(*partition), records, by_topic[partition.topic])
        # Faust takes the partitions in turns, so a topic's slices all travel under its first one.
        events = {}
        for slices in by_topic.values():
            first = slices[0].records[0]
            events[TopicPartition(first.topic, first.partition)] = [
                replace(first, key=None, value=some, offset=next(self._event_numbers))
                for some in slices
            ]
        return events

    def _add(self, partition: TP, records: Sequence[ConsumerRecord], slices: list[Slice]) -> None:
        reading, first = self._passes.get(partition), records[0].offset
        if reading is None or first < reading.fetched:
            reading = self._passes[partition] = _Pass(first, first)
            # Faust would not commit below this, as it must in a recreated topic.
            self._committed_offset[partition] = None
        remaining = iter(records)
        for record in remaining:
            if _is_full(slices[-1]):
                slices.append(Slice())
            some = slices[-1]
            for last in chain([record], remaining):
                some.records.append(last)
                some.size += last.serialized_value_size
                if _is_full(some):
                    break
            some.steps[partition] = _Step(reading, reading.fetched, last.offset + 1)
            reading.fetched = last.offset + 1

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """The numbers of events are no offsets, and have no gaps to fill."""

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Iterator[TP]:
        return iter(self._passes)

    def _new_offset(self, tp: TP) -> int | None:
        self._acked.pop(tp, None)
        self._acked_index.pop(tp, None)
        return self._passes[tp].delivered

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _PromptThread(self, loop=self.loop, beacon=self.beacon)


class _PromptThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._fetch_max_wait_ms = _FETCH_WAIT_MS
        return consumer

    def verify_event_path(self, now: float, tp: TP) -> None:
        """The health check does this job, and does not take a quiet topic for a stalled one."""


class _SlicingTransport(driver.Transport):
    Consumer = SlicingConsumer


class _Untouched(faust.Schema):  # type: ignore[type-arg]
    def loads_value(self, app: Any, message: Any, **kwargs: Any) -> Any:
        return message.value


class SlicingApp(faust.App):
    def slices(self, name: str) -> faust.TopicT:
        """A topic whose events have a `Slice` as their value."""
        return self.topic(name, schema=_Untouched())

    def _new_transport(self) -> driver.Transport:
        return _SlicingTransport(self.conf.broker_consumer, self)


def _is_full(some: Slice) -> bool:
    return len(some.records) >= _SLICE_RECORDS or some.size >= _SLICE_BYTES
