"""Writes messages to their topics, by post id, and returns only when Kafka has them all."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2
from aiokafka.producer.message_accumulator import BatchBuilder

from stimmung.schemas.documents import Draft
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import Deletion, Feedback, Post, encode
from stimmung.streams.cluster.records import RECORD_BYTES, DeadLetters, to_packs
from stimmung.streams.cluster.settings import Cluster
from stimmung.streams.cluster.topics import ensure_topics

T = TypeVar("T")
Record = tuple[bytes | None, bytes]


class Sender:
    def __init__(self, producer: AIOKafkaProducer, cluster: Cluster) -> None:
        self._producer = producer
        self._cluster = cluster

    async def send(self, name: str, messages: Iterable[Post | Deletion | Feedback]) -> None:
        """One record for each message."""
        await self._send_keyed(
            name, [(message.id.encode(), encode(message)) for message in messages]
        )

    async def send_dead_letters(self, letters: DeadLetters) -> None:
        await self._send_keyed("dead-letters", [(key, encode(letter)) for key, letter in letters])

    async def send_packed(self, name: str, drafts: Iterable[Draft]) -> None:
        """As few records as will hold the drafts."""
        grouped = await self._by_partition(name, drafts, lambda draft: draft.message.id.encode())
        await self._deliver(
            name,
            {part: [(None, pack) for pack in to_packs(some)] for part, some in grouped.items()},
        )

    async def partitions(self, *names: str) -> list[TopicPartition]:
        return [
            TopicPartition(topic, number)
            for topic in map(self._cluster.topic, names)
            for number in sorted(await self._producer.partitions_for(topic))
        ]

    async def _send_keyed(self, name: str, records: Sequence[Record]) -> None:
        if records:
            grouped = await self._by_partition(name, records, lambda record: record[0] or b"")
            await self._deliver(name, grouped)

    async def _by_partition(
        self, name: str, items: Iterable[T], key: Callable[[T], bytes]
    ) -> dict[int, list[T]]:
        """As Kafka's default partitioner does, so that other clients agree with us."""
        count = len(await self.partitions(name))
        grouped = defaultdict(list)
        for item in items:
            grouped[(murmur2(key(item)) & 0x7FFFFFFF) % count].append(item)
        return grouped

    async def _deliver(self, name: str, grouped: dict[int, list[Record]]) -> None:
        deliveries = [
            await self._producer.send_batch(batch, self._cluster.topic(name), partition=partition)
            for partition, records in grouped.items()
            for batch in self._batches(records)
        ]
        await asyncio.gather(*deliveries)

    def _batches(self, records: Iterable[Record]) -> Iterator[BatchBuilder]:
        batch = self._producer.create_batch()
        for key, value in records:
            # An empty batch takes a record of any size, so this tries twice at most.
            while batch.append(key=key, value=value, timestamp=None) is None:
                yield batch
                batch = self._producer.create_batch()
        yield batch


@asynccontextmanager
async def connect(cluster: Cluster) -> AsyncIterator[Sender]:
    await ensure_topics(cluster)
    producer = AIOKafkaProducer(
        bootstrap_servers=cluster.hosts, enable_idempotence=True, max_batch_size=RECORD_BYTES
    )
    try:
        async with producer:
            yield Sender(producer, cluster)
    except KafkaError as error:
        raise StimmungError(f"Kafka at {cluster.kafka}: {error}") from None
