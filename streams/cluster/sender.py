"""Writes messages to their topics, by post id, and returns only when Kafka has them all."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError, KafkaTimeoutError, MessageSizeTooLargeError
from aiokafka.producer.message_accumulator import BatchBuilder
from murmurhash2 import murmurhash2

from stimmung.models.folders import Models
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import Deletion, Feedback, Post, encode
from stimmung.streams.cluster.clients import client_options
from stimmung.streams.cluster.packing import to_packs
from stimmung.streams.cluster.records import DeadLetters, Record
from stimmung.streams.cluster.settings import Cluster
from stimmung.streams.cluster.topics import ensure_topics
from stimmung.streams.stages import Drafts
from stimmung.streams.tasks import within

T = TypeVar("T")

# As long as Kafka's own producer tries: enough for a broker to restart.
DELIVERY_SECONDS = 120
_CLOSING_SECONDS = 2
_BATCH_BYTES = 256 * 1024
_KAFKA_HASH_SEED = 0x9747B28C


class Sender:
    def __init__(self, producer: AIOKafkaProducer, cluster: Cluster) -> None:
        self._producer = producer
        self._cluster = cluster

    async def send(self, name: str, messages: Iterable[Post | Deletion | Feedback]) -> None:
        """One record for each message."""
        records = [Record(message.id.encode(), encode(message)) for message in messages]
        await self._send_keyed(name, records)

    async def send_dead_letters(self, letters: DeadLetters) -> None:
        await self._send_keyed("dead-letters", [Record(key, encode(one)) for key, one in letters])

    async def send_packed(self, name: str, drafts: Drafts, models: Models, since: int) -> None:
        """Many messages to a record. `since` is a pack's field of that name."""
        keys = [message.id.encode() for message in drafts.messages]
        grouped = await self._by_partition(name, range(len(keys)), keys)
        await self.deliver(
            {
                partition: [Record(None, pack) for pack in to_packs(drafts, some, models, since)]
                for partition, some in grouped.items()
            }
        )

    async def deliver(self, grouped: Mapping[TopicPartition, Sequence[Record]]) -> None:
        try:
            async with asyncio.timeout(DELIVERY_SECONDS):
                deliveries = [
                    await self._enqueue(batch, partition)
                    for partition, records in grouped.items()
                    for batch in self._batches(records)
                ]
                for result in await asyncio.gather(*deliveries, return_exceptions=True):
                    if isinstance(result, BaseException):
                        raise result
        except (KafkaError, TimeoutError) as error:
            topics = ", ".join(sorted({partition.topic for partition in grouped}))
            raise StimmungError(
                f"Kafka does not take records for {topics}: {_why(error)}"
            ) from None

    async def partitions(self, *names: str) -> list[TopicPartition]:
        return [
            TopicPartition(topic, number)
            for topic in map(self._cluster.topic, names)
            for number in sorted(await self._producer.partitions_for(topic))
        ]

    async def _send_keyed(self, name: str, records: Sequence[Record]) -> None:
        if records:
            keys = [record.key or b"" for record in records]
            await self.deliver(await self._by_partition(name, records, keys))

    async def _by_partition(
        self, name: str, items: Sequence[T], keys: Sequence[bytes]
    ) -> dict[TopicPartition, list[T]]:
        """As Kafka's default partitioner does, so that other clients agree with us."""
        partitions = await self.partitions(name)
        grouped = defaultdict(list)
        for item, key in zip(items, keys, strict=True):
            number = (murmurhash2(key, _KAFKA_HASH_SEED) & 0x7FFFFFFF) % len(partitions)
            grouped[number].append(item)
        return {partitions[number]: some for number, some in grouped.items()}

    async def _enqueue(
        self, batch: BatchBuilder, partition: TopicPartition
    ) -> asyncio.Future[object]:
        while True:
            # aiokafka waits for room in its queue for less long than we want to.
            with suppress(KafkaTimeoutError):
                delivery: asyncio.Future[object] = await self._producer.send_batch(
                    batch, partition.topic, partition=partition.partition
                )
                return delivery

    def _batches(self, records: Iterable[Record]) -> Iterator[BatchBuilder]:
        batch = self._producer.create_batch()
        for record in records:
            # An empty batch takes a record of any size, so this tries twice at most.
            while not batch.append(
                key=record.key, value=record.value, headers=record.headers, timestamp=None
            ):
                yield batch
                batch = self._producer.create_batch()
        yield batch


@asynccontextmanager
async def connect(cluster: Cluster) -> AsyncIterator[Sender]:
    await ensure_topics(cluster)
    producer = AIOKafkaProducer(
        **client_options(cluster.kafka), enable_idempotence=True, max_batch_size=_BATCH_BYTES
    )
    try:
        await producer.start()
        yield Sender(producer, cluster)
    except KafkaError as error:
        raise StimmungError(f"Kafka at {cluster.kafka.servers}: {error}") from None
    finally:
        # What is still queued was never reported as sent, and with no broker it would never leave.
        await within(_CLOSING_SECONDS, producer.stop())


def _why(error: Exception) -> str:
    if isinstance(error, MessageSizeTooLargeError):
        return "they are too large; the topic's max.message.bytes must be 1 MB or more"
    return str(error) or f"no broker accepted them in {DELIVERY_SECONDS} seconds"
