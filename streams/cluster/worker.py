"""A worker: any of the four stages in one process."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import closing, nullcontext
from dataclasses import dataclass

from aiohttp import web

from stimmung.models.folders import Models
from stimmung.schemas.errors import StimmungError
from stimmung.streams.cluster.agents import Agents
from stimmung.streams.cluster.learning import LearnerService
from stimmung.streams.cluster.sender import connect
from stimmung.streams.cluster.settings import STAGES, Cluster
from stimmung.streams.cluster.tasks import first_to_end
from stimmung.streams.learner import DEFAULT_WINDOW, Learner
from stimmung.streams.stores.redis import RedisStore
from stimmung.streams.versions import ServedModels

log = logging.getLogger(__name__)


@dataclass
class Worker:
    cluster: Cluster
    models: Models
    stages: Collection[str] = STAGES
    window: int = DEFAULT_WINDOW
    learning_pause: float = 1.0
    health_address: tuple[str, int] | None = None

    async def run(self) -> None:
        """Until cancelled, or until a stage fails."""
        cluster = self.cluster
        store = RedisStore(cluster.redis, cluster.prefix) if cluster.redis else None
        with closing(store) if store else nullcontext():
            served = ServedModels(self.models, store if "classifier" in self.stages else None)
            learner = None
            if store and "learner" in self.stages:
                learner = Learner(self.models, store, self.window)
            async with connect(cluster) as sender:
                parts, ready = [], None
                if set(self.stages) != {"learner"}:
                    agents = Agents(cluster, served, sender, self.stages)
                    parts, ready = [agents.run()], agents.ready
                if store and learner:
                    service = LearnerService(cluster, learner, store, sender, self.learning_pause)
                    parts.append(service.run())
                await first_to_end(*parts, self._report_health(ready))

    async def _report_health(self, ready: asyncio.Event | None) -> None:
        """A stage that fails ends the process, so a worker that answers has all of them running."""

        async def health(request: web.Request) -> web.Response:
            if ready and not ready.is_set():
                return web.json_response({"status": "starting"}, status=503)
            return web.json_response({"status": "ok", "stages": list(self.stages)})

        application = web.Application()
        application.router.add_get("/healthz", health)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        try:
            if self.health_address:
                try:
                    await web.TCPSite(runner, *self.health_address).start()
                except OSError as error:
                    raise StimmungError(f"cannot serve /healthz: {error.strerror}") from None
            if ready:
                await ready.wait()
            log.info("Ready: %s, on %s.*", ", ".join(self.stages), self.cluster.prefix)
            await asyncio.Future()
        finally:
            await runner.cleanup()
