"""Creates and deletes a deployment's topics."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from stimmung.schemas.errors import StimmungError
from stimmung.streams.cluster.settings import TOPICS, Cluster

_MOST_REPLICAS = 3
_TIMEOUT_SECONDS = 20


async def ensure_topics(cluster: Cluster) -> None:
    """Topics that exist are left as they are."""
    names = set(map(cluster.topic, TOPICS))
    async with _admin(cluster) as admin:
        if missing := names.difference(await admin.list_topics()):
            replicas = min(_MOST_REPLICAS, len((await admin.describe_cluster())["brokers"]))
            topics = [NewTopic(name, cluster.partitions, replicas) for name in sorted(missing)]
            for name, code, *cause in (await admin.create_topics(topics)).topic_errors:
                if for_code(code) not in (NoError, TopicAlreadyExistsError):
                    raise StimmungError(f"Kafka does not create {name}: {for_code(code)(*cause)}")
        while not names.issubset(await admin.list_topics()):
            await asyncio.sleep(0.05)


async def delete_topics(cluster: Cluster) -> None:
    """Kafka drops the group's offsets with them, and then the empty group."""
    async with _admin(cluster) as admin:
        await admin.delete_topics([cluster.topic(name) for name in TOPICS])


@asynccontextmanager
async def _admin(cluster: Cluster) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.hosts)
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            await admin.start()
            yield admin
    except (KafkaError, TimeoutError) as error:
        cause = str(error) or "no answer"
        raise StimmungError(f"cannot use Kafka at {cluster.kafka}: {cause}") from None
    finally:
        await admin.close()
