"""The learner in a cluster. Any worker may run it; the one that holds the lease does the work.

It reads every partition and keeps its offsets in Redis, so it stays out of the consumer group.
"""

import asyncio
import logging

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from stimmung.streams.cluster.records import decode_all, from_feedback, from_labels
from stimmung.streams.cluster.sender import Sender
from stimmung.streams.cluster.settings import Cluster
from stimmung.streams.cluster.tasks import first_to_end
from stimmung.streams.learner import Bookmark, Learner
from stimmung.streams.stores.base import StoreUnavailableError
from stimmung.streams.stores.redis import LEASE_SECONDS, LeaseLostError, RedisStore

log = logging.getLogger(__name__)

_BATCH_RECORDS = 10_000
_STANDBY_SECONDS = 1


class LearnerService:
    """`pause` lets feedback gather between batches, each of which publishes a model version."""

    def __init__(
        self, cluster: Cluster, learner: Learner, store: RedisStore, sender: Sender, pause: float
    ) -> None:
        self._cluster = cluster
        self._learner = learner
        self._store = store
        self._sender = sender
        self._pause = pause

    async def run(self) -> None:
        complaint = None
        try:
            while True:
                try:
                    if await asyncio.to_thread(self._store.take_lease):
                        log.info("This worker is the learner.")
                        complaint = None
                        await first_to_end(self._keep_lease(), self._follow())
                except (StoreUnavailableError, KafkaError) as error:
                    if complaint != (complaint := str(error)):
                        log.warning("Feedback waits in Kafka. %s", error)
                await asyncio.sleep(_STANDBY_SECONDS)
        finally:
            self._store.give_up_lease()

    async def _keep_lease(self) -> None:
        while await asyncio.to_thread(self._store.take_lease, renew=True):
            await asyncio.sleep(LEASE_SECONDS / 5)
        raise LeaseLostError

    async def _follow(self) -> None:
        """Returns when a topic has gained partitions, to be started again."""
        await asyncio.to_thread(self._learner.catch_up)
        offsets = await asyncio.to_thread(self._learner.offsets)
        hosts = self._cluster.hosts
        consumer = AIOKafkaConsumer(bootstrap_servers=hosts, auto_offset_reset="earliest")
        try:
            await consumer.start()
            partitions = await self._sender.partitions("labels", "feedback")
            consumer.assign(partitions)
            unverified = {
                part: offsets[_name(part)] for part in partitions if _name(part) in offsets
            }
            for partition, bookmark in unverified.items():
                consumer.seek(partition, bookmark.offset)
            while partitions == await self._sender.partitions("labels", "feedback"):
                fetched = await consumer.getmany(timeout_ms=1000, max_records=_BATCH_RECORDS)
                records = []
                for partition, some in fetched.items():
                    if partition in unverified:
                        some = await _after(unverified.pop(partition), some, partition, consumer)
                    if some:
                        offsets[_name(partition)] = Bookmark(some[-1].offset, some[-1].timestamp)
                        records += some
                if records:
                    await self._learn(records, offsets)
        finally:
            await consumer.stop()

    async def _learn(self, records: list[ConsumerRecord], offsets: dict[str, Bookmark]) -> None:
        labels = self._cluster.topic("labels")
        served = [record for record in records if record.topic == labels]
        gold = [record for record in records if record.topic != labels]
        outputs, bad_outputs = decode_all(served, from_labels, "learner")
        feedback, bad_feedback = decode_all(gold, from_feedback, "learner")
        await self._sender.send_dead_letters(bad_outputs + bad_feedback)
        await asyncio.to_thread(self._learner.update, outputs, feedback, offsets)
        if feedback and len(records) < _BATCH_RECORDS:
            await asyncio.sleep(self._pause)


async def _after(
    bookmark: Bookmark,
    records: list[ConsumerRecord],
    partition: TopicPartition,
    consumer: AIOKafkaConsumer,
) -> list[ConsumerRecord]:
    """What is new among the first records that were fetched from a bookmark."""
    if records[0].offset != bookmark.offset:
        return records
    if records[0].timestamp == bookmark.timestamp:
        return records[1:]
    log.warning("%s was recreated, and is read from its start.", _name(partition))
    await consumer.seek_to_beginning(partition)
    return []


def _name(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"
