"""`ingest` and `worker`: the processes of a cluster."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from stimmung.cli import options
from stimmung.cli.intake import Intake, progress
from stimmung.schemas.decoding import to_post
from stimmung.schemas.messages import Deletion, Feedback, Post
from stimmung.streams.cluster.settings import STAGES, Cluster


@click.command()
@click.argument("sources", nargs=-1, required=True, type=options.SOURCE)
@options.servers
@options.reading
def ingest(sources: tuple[str, ...], cluster: Cluster | None, intake: Intake) -> None:
    """Send posts from files or standard input (-) to Kafka."""
    send(options.required(cluster), "raw", intake.batches(sources, to_post))


@click.command()
@click.option(
    "--stage",
    "stages",
    multiple=True,
    type=click.Choice(STAGES),
    help="Run only this stage; may be repeated.",
)
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="Serve /healthz here.")
@click.option("--host", default="127.0.0.1", help="The address for --port.")
@options.models
@options.window
@options.servers
def worker(
    stages: tuple[str, ...],
    port: int | None,
    host: str,
    model_folders: tuple[Path, ...],
    window: int,
    cluster: Cluster | None,
) -> None:
    """Label the posts on Kafka, and learn from feedback.

    Start more workers to scale. Runs until interrupted.
    """
    stages = tuple(dict.fromkeys(stages)) or STAGES
    cluster = options.required(cluster, redis=bool({"classifier", "learner"} & set(stages)))

    from stimmung.models.folders import Models
    from stimmung.streams.cluster.tasks import run_until_signalled
    from stimmung.streams.cluster.worker import Worker

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("stimmung").setLevel(logging.INFO)
    address = (host, port) if port else None
    process = Worker(cluster, Models(model_folders), stages, window, health_address=address)
    run_until_signalled(process.run())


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


def quiet_clients() -> None:
    """The Kafka libraries log each retry; what finally fails reaches the user as an error."""
    logging.getLogger().addHandler(logging.NullHandler())
