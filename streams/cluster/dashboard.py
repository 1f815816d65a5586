"""A dashboard in a cluster. It reads `labels` outside any group, so any number may run."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from stimmung.models.folders import Models
from stimmung.schemas.errors import InvalidRecordError
from stimmung.schemas.messages import Deletion, Feedback, LabelledPost, Post
from stimmung.streams import embedded
from stimmung.streams.batching import BATCH_SIZE, batches
from stimmung.streams.cluster.clients import reader, redis_store
from stimmung.streams.cluster.records import from_labels
from stimmung.streams.cluster.sender import Sender, connect
from stimmung.streams.cluster.settings import Cluster
from stimmung.streams.dashboard.access import Access
from stimmung.streams.dashboard.hub import Hub
from stimmung.streams.dashboard.runners import Runner
from stimmung.streams.dashboard.server import serve
from stimmung.streams.learner import Learner
from stimmung.streams.learner.mixing import mixed
from stimmung.streams.stores.base import Store
from stimmung.streams.tasks import first_to_end
from stimmung.streams.versions import ServedModels

_ANSWER_SECONDS = 10
_CHECK_SECONDS = 2
# Of each partition, at the start. Earlier posts come from the learner's memory.
_RECORDS_BACK = 500


class ClusterRunner:
    def __init__(self, models: Models, store: Store, sender: Sender) -> None:
        self.store, self.served = store, ServedModels(models, store)
        self.learner = Learner(models, store)
        self._sender = sender

    async def classify(self, posts: Sequence[Post | Deletion]) -> list[LabelledPost | Deletion]:
        outputs = []
        for batch in batches(posts):
            outputs += await asyncio.to_thread(embedded.label, batch, self.served)
        await self._sender.send("labels", outputs)
        return outputs

    async def send_feedback(self, feedback: Sequence[Feedback]) -> None:
        await self._sender.send("feedback", mixed(feedback))


async def run_dashboard(
    cluster: Cluster,
    models: Models,
    access: Access,
    listener: socket.socket,
    prepare: Callable[[Runner], Hub],
) -> None:
    """Until cancelled."""
    with closing(redis_store(cluster)) as store:
        async with connect(cluster) as sender, reader(cluster.kafka) as consumer:
            await _start(consumer, await sender.partitions("labels"))
            hub = await asyncio.to_thread(prepare, ClusterRunner(models, store, sender))
            await first_to_end(
                serve(hub, access, listener), _follow(consumer, hub), _watch(consumer, sender, hub)
            )


async def _start(consumer: AIOKafkaConsumer, partitions: Sequence[TopicPartition]) -> None:
    consumer.assign(partitions)
    starts = await consumer.beginning_offsets(partitions)
    for partition, end in (await consumer.end_offsets(partitions)).items():
        consumer.seek(partition, max(starts[partition], end - _RECORDS_BACK))


async def _follow(consumer: AIOKafkaConsumer, hub: Hub) -> None:
    while True:
        fetched = await consumer.getmany(timeout_ms=1000, max_records=BATCH_SIZE)
        records, outputs = [record for some in fetched.values() for record in some], []
        for record in sorted(records, key=lambda record: record.timestamp):
            # The learner makes the dead letter.
            with suppress(InvalidRecordError):
                outputs.append(from_labels(record))
        await asyncio.to_thread(hub.show, outputs)


async def _watch(consumer: AIOKafkaConsumer, sender: Sender, hub: Hub) -> None:
    """Notices a Kafka that is away, and a topic that has grown."""
    while True:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                partitions = await sender.partitions("labels")
                await consumer.end_offsets(partitions)
                if set(partitions) != consumer.assignment():
                    await _start(consumer, partitions)
            hub.fault = None
        except (KafkaError, TimeoutError):
            hub.fault = "Kafka does not answer, so no new posts arrive."
        await asyncio.sleep(_CHECK_SECONDS)
