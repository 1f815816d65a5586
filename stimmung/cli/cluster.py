"""`ingest` and `worker`: the processes of a cluster."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from stimmung.cli import options
from stimmung.cli.intake import Intake, progress
from stimmung.cli.logs import FORMATS, quiet_clients, start_logging
from stimmung.cli.servers import required, servers
from stimmung.cli.statuses import CRASHED, UNUSABLE
from stimmung.schemas.decoding import to_post
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import Deletion, Feedback, Post
from stimmung.streams.cluster.settings import (
    DEFAULT_DEAD_LETTER_LIMIT,
    DEFAULT_STALL_SECONDS,
    STAGES,
    Cluster,
)

log = logging.getLogger(__name__)


@click.command()
@click.argument("sources", nargs=-1, required=True, type=options.SOURCE)
@servers
@options.reading
def ingest(sources: tuple[str, ...], cluster: Cluster | None, intake: Intake) -> None:
    """Send posts from files or standard input (-) to Kafka."""
    send(required(cluster), "raw", intake.batches(sources, to_post))


@click.command()
@click.option(
    "--stage",
    "stages",
    multiple=True,
    type=click.Choice(STAGES),
    help="Run only this stage; may be repeated.",
)
@click.option(
    "--port", type=click.IntRange(1, 65535), metavar="N", help="Serve /healthz and /metrics here."
)
@click.option("--host", default="127.0.0.1", help="The address for --port.")
@options.setting(
    "stall-seconds",
    type=click.FloatRange(min=2),
    default=DEFAULT_STALL_SECONDS,
    metavar="N",
    help="/healthz fails after this long with lag and no progress.",
)
@options.setting(
    "dead-letter-limit",
    type=click.FloatRange(0, 1),
    default=DEFAULT_DEAD_LETTER_LIMIT,
    metavar="SHARE",
    help="Stop when more of a topic's last 1,000 records are unreadable; 1 never stops.",
)
@options.setting(
    "log-format", type=click.Choice(FORMATS), show_default="text on a terminal, else json"
)
@options.models
@options.window
@servers
def worker(
    stages: tuple[str, ...],
    port: int | None,
    host: str,
    log_format: str | None,
    model_folders: tuple[Path, ...],
    cluster: Cluster | None,
    **limits: Any,
) -> None:
    """Label the posts on Kafka, and learn from feedback.

    Start more workers to scale. Runs until interrupted.
    """
    stages = tuple(dict.fromkeys(stages)) or STAGES
    cluster = required(cluster, redis=bool({"classifier", "learner"} & set(stages)))

    from stimmung.models.folders import Models
    from stimmung.streams.cluster.tasks import run_until_signalled
    from stimmung.streams.cluster.worker import Worker

    start_logging(log_format)
    address = (host, port) if port else None
    status = 0
    try:
        process = Worker(cluster, Models(model_folders), stages, http_address=address, **limits)
        run_until_signalled(process.run())
    except StimmungError as error:
        log.error("%s", error)
        status = UNUSABLE
    except Exception:
        log.exception("A stage has failed; what it was working on is still in Kafka.")
        status = CRASHED
    # Without a broker, Faust's thread never ends, and Python would wait for it.
    os._exit(status)


def send(
    cluster: Cluster, topic: str, batches: Iterable[Sequence[Post | Deletion | Feedback]]
) -> None:
    import asyncio

    from stimmung.streams.cluster.sender import connect

    async def send_all() -> int:
        count = 0
        async with connect(cluster) as sender:
            with progress("Sent") as advance:
                for batch in batches:
                    await sender.send(topic, batch)
                    # An empty batch awaits nothing, and Ctrl-C arrives only at an await.
                    await asyncio.sleep(0)
                    advance(len(batch))
                    count += len(batch)
        return count

    quiet_clients()
    click.echo(f"Sent {asyncio.run(send_all()):,} to {cluster.topic(topic)}.", err=True)
