"""The normalizer, the lexicon scorer and the classifier as Faust agents: decode, call, send."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from itertools import chain
from typing import Any, cast

import faust
from aiokafka import ConsumerRecord, TopicPartition

from stimmung.schemas.decoding import Skip
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import Deletion, LabelledPost
from stimmung.streams import stages
from stimmung.streams.cluster.clients import tls_context
from stimmung.streams.cluster.dead_letters import Sorter
from stimmung.streams.cluster.packing import from_packs
from stimmung.streams.cluster.records import from_pack, from_raw
from stimmung.streams.cluster.refresher import Refresher
from stimmung.streams.cluster.sender import Sender
from stimmung.streams.cluster.settings import Cluster, Kafka
from stimmung.streams.cluster.slices import Slice, SlicingApp, SlicingConsumer
from stimmung.streams.metrics import Metrics
from stimmung.streams.stages import Drafts
from stimmung.streams.tasks import within
from stimmung.streams.versions import ServedModels

Handler = Callable[[Slice], Awaitable[int]]

# A killed worker's partitions pass to the others after this long.
SESSION_SECONDS = 10
_STOPPING_SECONDS = 10
_SLOW_STEP_POSTS = 32
# The whole group waits in a rebalance, and goes on without a worker that takes a minute.
_REBALANCE_GRACE_SECONDS = 3
# Kafka's clients leave the group after so long without a fetch. A slow model needs hours for one.
_POLL_SECONDS, _SLOW_POLL_SECONDS = 1_000, 86_400


class _GivenUpError(Exception):
    """The slice stays uncommitted, and its partitions' next owner reads it again."""


class Agents:
    def __init__(
        self,
        cluster: Cluster,
        names: Collection[str],
        served: ServedModels,
        sender: Sender,
        sorter: Sorter,
        metrics: Metrics,
    ) -> None:
        self.ready = asyncio.Event()
        # Shows progress within a slice, which takes a slow model long.
        self.slow_steps = 0
        self._cluster = cluster
        self._names = names
        self._served = served
        self._models = served.models
        self._refresher = Refresher(served)
        self._sender = sender
        self._sorter = sorter
        self._metrics = metrics
        self._app: SlicingApp | None = None
        self._is_stopping = False
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        """Until cancelled. Raises what an agent raised, with that slice left uncommitted."""
        with tempfile.TemporaryDirectory() as unused_by_us:
            app = self._app = self._new_app(unused_by_us)
            try:
                await app.start()
                self.ready.set()
                while not app.crashed and not self._failure.done():
                    await asyncio.wait([self._failure], timeout=0.5)
                if self._failure.done():
                    self._failure.result()
                raise StimmungError(f"the Kafka consumer has stopped: {app.crash_reason}")
            finally:
                self._is_stopping = True
                await within(_STOPPING_SECONDS, app.stop())

    async def progress(self) -> dict[TopicPartition, int] | None:
        """For each partition, the first offset still to be dealt with; None during a rebalance."""
        if not self._app or not self.ready.is_set() or self._app.rebalancing:
            return None
        return await cast(SlicingConsumer, self._app.consumer).progress()

    async def _normalize(self, some: Slice) -> int:
        records = some.records
        events = list(chain(*await self._sorter.decode(records, from_raw, "normalizer")))
        messages = [event for event in events if not isinstance(event, Skip)]
        self._metrics.skipped.inc(len(events) - len(messages))
        drafts = stages.normalize(messages, self._models)
        since = min(record.timestamp or 0 for record in records)
        await self._sender.send_packed("normalized", drafts, self._models, since)
        return len(messages)

    async def _score(self, some: Slice) -> int:
        drafts, since = await self._unpack(some.records, "scorer")
        drafts = stages.score(drafts, self._models)
        await self._sender.send_packed("scored", drafts, self._models, since)
        return len(drafts.messages)

    async def _classify(self, some: Slice) -> int:
        drafts, since = await self._unpack(some.records, "classifier")
        await self._refresher.refresh()
        if (cascade := self._served.cascade) and some.shows_backlog:
            cascade.note_backlog()
        if not all(map(self._models.is_quick_in, drafts.groups)):
            await self._classify_slowly(drafts)
        elif cascade:
            await self._classify_in_thread(drafts)
        else:
            await self._sender.send("labels", self._outputs(drafts))
        if since > 0:
            self._metrics.latency.observe(max(0, time.time() - since / 1000))
        return len(drafts.messages)

    async def _classify_slowly(self, drafts: Drafts) -> None:
        """In steps, so that labels keep coming and no rebalance or stop waits for the last."""
        undisturbed_at = time.monotonic()
        for part in drafts.parts(_SLOW_STEP_POSTS):
            if not (self._app and self._app.rebalancing):
                undisturbed_at = time.monotonic()
            if self._is_stopping or time.monotonic() - undisturbed_at > _REBALANCE_GRACE_SECONDS:
                raise _GivenUpError
            await self._classify_in_thread(part)
            self.slow_steps += 1

    async def _classify_in_thread(self, drafts: Drafts) -> None:
        await self._sender.send("labels", await asyncio.to_thread(self._outputs, drafts))

    def _outputs(self, drafts: Drafts) -> list[LabelledPost | Deletion]:
        outputs = stages.classify(drafts, self._served)
        stages.tag_metaphors(outputs, self._models)
        return outputs

    async def _unpack(self, records: Sequence[ConsumerRecord], stage: str) -> tuple[Drafts, int]:
        packs = await self._sorter.decode(records, from_pack, stage)
        drafts = from_packs(packs, self._models)
        return drafts, min([pack.since for pack in packs], default=0)

    def _new_app(self, folder: str) -> SlicingApp:
        app = SlicingApp(
            self._cluster.group,
            broker=[f"kafka://{host}" for host in self._cluster.kafka.hosts],
            broker_credentials=_credentials(self._cluster.kafka),
            datadir=folder,
            broker_commit_interval=1,
            broker_session_timeout=SESSION_SECONDS,
            broker_heartbeat_interval=1,
            broker_max_poll_interval=_POLL_SECONDS
            if self._models.are_quick
            else _SLOW_POLL_SECONDS,
            broker_max_poll_records=4_000,
            consumer_max_fetch_size=400_000,
            stream_buffer_maxsize=2,
            stream_recovery_delay=0,
            # Faust then assigns round-robin, which lets workers run different stages.
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        handlers: dict[str, tuple[str, Handler]] = {
            "normalizer": ("raw", self._normalize),
            "scorer": ("normalized", self._score),
            "classifier": ("scored", self._classify),
        }
        for name, (source, handler) in handlers.items():
            if name in self._names:
                topic = app.slices(self._cluster.topic(source))
                app.agent(topic, name=name)(self._agent(name, handler))
        return app

    def _agent(self, name: str, handle: Handler) -> Callable[[Any], Any]:
        async def agent(stream: faust.Stream[Any]) -> None:
            async for event in stream.noack().events():
                some = cast(Slice, event.value)
                # An exception must not reach Faust, which would restart the agent past the slice.
                try:
                    if not self._failure.done():
                        self._metrics.messages.labels(name).inc(await handle(some))
                        cast(SlicingConsumer, stream.app.consumer).mark_delivered(some)
                except _GivenUpError:
                    pass
                except Exception as error:
                    if not self._failure.done():
                        self._failure.set_exception(error)
                event.ack()

        return agent


def _credentials(kafka: Kafka) -> faust.auth.Credentials | None:
    context = tls_context(kafka)
    if not kafka.user:
        return faust.SSLCredentials(context) if context else None
    return faust.SASLCredentials(
        username=kafka.user, password=kafka.password, mechanism=kafka.mechanism, ssl_context=context
    )
