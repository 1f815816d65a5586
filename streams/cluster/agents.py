"""The normalizer, the lexicon scorer and the classifier as Faust agents: decode, call, send."""

import asyncio
import logging
import tempfile
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, cast

import faust
from aiokafka import ConsumerRecord

from stimmung.schemas.errors import StimmungError
from stimmung.streams import stages
from stimmung.streams.cluster.records import DeadLetters, decode_all, from_pack, from_raw
from stimmung.streams.cluster.sender import Sender
from stimmung.streams.cluster.settings import Cluster
from stimmung.streams.cluster.slices import SlicingApp, SlicingConsumer
from stimmung.streams.drafts import Drafts
from stimmung.streams.stores.base import StoreUnavailableError
from stimmung.streams.versions import ServedModels

log = logging.getLogger(__name__)

Handler = Callable[[Sequence[ConsumerRecord]], Awaitable[DeadLetters]]

_STORE_RETRY_SECONDS = 15


class Agents:
    def __init__(
        self, cluster: Cluster, served: ServedModels, sender: Sender, names: Collection[str]
    ) -> None:
        self.ready = asyncio.Event()
        self._cluster = cluster
        self._served = served
        self._sender = sender
        self._names = names
        self._next_refresh = 0.0
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        """Until cancelled. Raises what an agent raised, with that slice left uncommitted."""
        with tempfile.TemporaryDirectory() as unused_by_us:
            app = self._app(unused_by_us)
            try:
                await app.start()
                self.ready.set()
                while not app.crashed and not self._failure.done():
                    await asyncio.wait([self._failure], timeout=0.5)
                if self._failure.done():
                    self._failure.result()
                raise StimmungError(f"the Kafka consumer has stopped: {app.crash_reason}")
            finally:
                await app.stop()

    async def _normalize(self, records: Sequence[ConsumerRecord]) -> DeadLetters:
        messages, letters = decode_all(records, from_raw, "normalizer")
        models = self._served.models
        await self._sender.send_packed(
            "normalized", stages.normalize(messages, models).split(models)
        )
        return letters

    async def _score(self, records: Sequence[ConsumerRecord]) -> DeadLetters:
        drafts, letters = decode_all(records, from_pack, "scorer")
        models = self._served.models
        scored = stages.score(Drafts.join(drafts, models), models)
        await self._sender.send_packed("scored", scored.split(models))
        return letters

    async def _classify(self, records: Sequence[ConsumerRecord]) -> DeadLetters:
        drafts, letters = decode_all(records, from_pack, "classifier")
        await self._refresh()
        await self._sender.send(
            "labels", stages.classify(Drafts.join(drafts, self._served.models), self._served)
        )
        return letters

    async def _refresh(self) -> None:
        if time.monotonic() < self._next_refresh:
            return
        try:
            await asyncio.to_thread(self._served.refresh)
        except StoreUnavailableError as error:
            log.warning("Classifying goes on with the last model version. %s", error)
            self._next_refresh = time.monotonic() + _STORE_RETRY_SECONDS

    def _app(self, folder: str) -> SlicingApp:
        app = SlicingApp(
            self._cluster.group,
            broker=[f"kafka://{host}" for host in self._cluster.hosts],
            datadir=folder,
            broker_commit_interval=1,
            broker_session_timeout=10,
            broker_heartbeat_interval=1,
            broker_max_poll_records=10_000,
            stream_buffer_maxsize=256,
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
                app.agent(app.slices(self._cluster.topic(source)), name=name)(self._agent(handler))
        return app

    def _agent(self, handle: Handler) -> Callable[[Any], Any]:
        async def agent(stream: faust.Stream[Any]) -> None:
            async for event in stream.noack().events():
                # An exception must not reach Faust, which would restart the agent past the slice.
                try:
                    if not self._failure.done():
                        await self._sender.send_dead_letters(await handle(cast(Any, event.value)))
                        cast(SlicingConsumer, stream.app.consumer).mark_delivered(event)
                except Exception as error:
                    if not self._failure.done():
                        self._failure.set_exception(error)
                event.ack()

        return agent
