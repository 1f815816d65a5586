"""Makes one Faust event a slice of many records, and commits only slices that were delivered.

Stock Faust spends four asyncio tasks on each record, and acknowledges events that failed or that
it skipped in a rebalance. All use of its private methods is in this module, which is why its
version is pinned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import faust
from aiokafka import ConsumerRecord
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from stimmung.streams.cluster.records import RECORD_BYTES

_SLICE_RECORDS = 500


class SlicingConsumer(driver.Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._delivered: dict[TP, int] = {}

    def mark_delivered(self, event: faust.EventT[Any]) -> None:
        """Call this in order, once everything made from the event's records is in Kafka."""
        self._delivered[event.message.tp] = event.message.offset + 1

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        # Another worker may have gone further in the meantime.
        self._delivered.clear()
        await super().on_partitions_assigned(assigned, generation_id)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        fetched = await super()._getmany(active_partitions, timeout)
        return {
            partition: [replace(some[-1], key=None, value=some) for some in _slices(records)]
            for partition, records in fetched.items()
        }

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """The offsets between two slices' ends are no gap."""

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Iterator[TP]:
        return iter(self._delivered)

    def _new_offset(self, tp: TP) -> int | None:
        self._acked.pop(tp, None)
        self._acked_index.pop(tp, None)
        return self._delivered.get(tp)


class _SlicingTransport(driver.Transport):
    Consumer = SlicingConsumer


class _Untouched(faust.Schema):  # type: ignore[type-arg]
    def loads_value(self, app: Any, message: Any, **kwargs: Any) -> Any:
        return message.value


class SlicingApp(faust.App):
    def slices(self, name: str) -> faust.TopicT:
        """A topic whose events have a list of aiokafka's records as their value."""
        return self.topic(name, schema=_Untouched())

    def _new_transport(self) -> driver.Transport:
        return _SlicingTransport(self.conf.broker_consumer, self)


def _slices(records: Sequence[ConsumerRecord]) -> Iterator[list[ConsumerRecord]]:
    some: list[ConsumerRecord] = []
    size = 0
    for record in records:
        some.append(record)
        size += record.serialized_value_size
        if len(some) == _SLICE_RECORDS or size >= RECORD_BYTES:
            yield some
            some, size = [], 0
    if some:
        yield some
