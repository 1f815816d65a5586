"""Creates and deletes a deployment's topics."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from stimmung.schemas.errors import StimmungError
from stimmung.streams.cluster.clients import client_options, probe
from stimmung.streams.cluster.settings import TOPICS, Cluster

log = logging.getLogger(__name__)

_MOST_REPLICAS = 3
_TIMEOUT_SECONDS = 20
_DAY_MS = 24 * 3600 * 1000


async def ensure_topics(cluster: Cluster) -> None:
    """Topics that exist are left as they are."""
    names = set(map(cluster.topic, TOPICS))
    async with _admin(cluster) as admin:
        if missing := names.difference(await admin.list_topics()):
            await _create(admin, sorted(missing), cluster)
        while not names.issubset(await admin.list_topics()):
            await asyncio.sleep(0.05)


async def has_topic(cluster: Cluster, name: str) -> bool:
    async with _admin(cluster) as admin:
        return cluster.topic(name) in await admin.list_topics()


async def delete_topics(cluster: Cluster) -> None:
    """Kafka drops the group's offsets with them, and then the empty group."""
    async with _admin(cluster) as admin:
        await admin.delete_topics([cluster.topic(name) for name in TOPICS])


async def _create(admin: AIOKafkaAdminClient, names: Collection[str], cluster: Cluster) -> None:
    wanted = cluster.new_topics
    brokers = len((await admin.describe_cluster())["brokers"])
    replicas = wanted.replicas or min(_MOST_REPLICAS, brokers)
    settings = {
        "retention.ms": str(round(wanted.retention_days * _DAY_MS)),
        # Compaction would drop a post's earlier revisions, and refuse packs, which have no key.
        "cleanup.policy": "delete",
        # A write is on two brokers before it counts, wherever that leaves one to spare.
        "min.insync.replicas": "2" if replicas > 2 else "1",
    }
    topics = [NewTopic(name, wanted.partitions, replicas, topic_configs=settings) for name in names]
    for name, code, *cause in (await admin.create_topics(topics)).topic_errors:
        if for_code(code) is NoError:
            log.info("Created %s: %d partitions, %d replicas.", name, wanted.partitions, replicas)
        elif for_code(code) is not TopicAlreadyExistsError:
            raise StimmungError(f"Kafka does not create {name}: {for_code(code)(*cause)}")


@asynccontextmanager
async def _admin(cluster: Cluster) -> AsyncIterator[AIOKafkaAdminClient]:
    await probe(cluster.kafka)
    admin = AIOKafkaAdminClient(**client_options(cluster.kafka))
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            await admin.start()
            yield admin
    except (KafkaError, TimeoutError) as error:
        cause = str(error) or "no answer"
        raise StimmungError(f"cannot use Kafka at {cluster.kafka.servers}: {cause}") from None
    finally:
        await admin.close()
