"""`run` and `demo`: the embedded pipeline with its view on the terminal."""

import sys
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stimmung.cli import options
from stimmung.cli.intake import Intake
from stimmung.cli.output import Destination, Write, writing
from stimmung.cli.sources import FileOrFeed, Source, sourcing
from stimmung.schemas.decoding import POSTS, POSTS_OR_EXAMPLES, Example
from stimmung.schemas.messages import Deletion, Feedback, Post
from stimmung.schemas.readers import ReadOptions

if TYPE_CHECKING:
    from stimmung.cli.view import LiveView
    from stimmung.streams.embedded import Pipeline

Batch = Sequence[Post | Deletion | Example]

_DEMO_RATE = 12.0
_DEMO_STEP = 3


@click.command()
@click.argument("names", type=FileOrFeed(), metavar="SOURCE")
@click.option(
    "--learn", is_flag=True, help="Learn from each post's own label, after predicting it."
)
@options.output
@options.models
@options.state
@options.window
@options.reading
@sourcing
def run(
    source: Source,
    learn: bool,
    output: Destination | None,
    model_folders: tuple[Path, ...],
    state: Path,
    window: int,
) -> None:
    """Watch a live feed or a file, without servers.

    SOURCE is bluesky, mastodon or x; or a file, a folder or standard input (-). Posts are
    remembered, so `stimmung feedback` can correct them by id, during the run or after it.
    Labelled posts go to standard output unless that is a terminal.
    """
    from stimmung.cli.view import LiveView
    from stimmung.models.folders import Models
    from stimmung.streams.embedded import Pipeline
    from stimmung.streams.stores.sqlite import SqliteStore

    models, store = Models(model_folders), SqliteStore(state)
    pipeline = Pipeline(models, store, window)
    batches: Generator[Batch]
    if learn:
        batches = source.batches(POSTS_OR_EXAMPLES, models, state, size=100, store=store)
    else:
        batches = source.batches(POSTS, models, state, store=store)
    destination = replace(output or Destination(), append=source.is_live)
    with (
        writing(destination, source.files, source.intake.mirror) as write,
        LiveView(source.names[0], source.status, stderr=True) as view,
        closing(batches),
    ):
        _watch(batches, pipeline, view, write if output or not sys.stdout.isatty() else None)


@click.command()
@click.option(
    "--rate",
    type=click.FloatRange(min=0.1),
    metavar="N",
    help=f"Posts a second.  [default: {_DEMO_RATE:g} on a terminal, else unpaced]",
)
@options.models
def demo(rate: float | None, model_folders: tuple[Path, ...]) -> None:
    """Play a sample feed, and learn from its labels.

    The feed is model-written and model-labelled. Nothing is saved.
    """
    from stimmung.cli.view import LiveView
    from stimmung.models.folders import Models
    from stimmung.streams.embedded import Pipeline
    from stimmung.streams.stores.sqlite import SqliteStore

    feed = str(files("stimmung.streams") / "demo_feed.jsonl")
    batches: Iterable[Batch] = Intake(ReadOptions()).batches([feed], POSTS_OR_EXAMPLES, _DEMO_STEP)
    if rate or sys.stdout.isatty():
        batches = _at_rate(batches, rate or _DEMO_RATE)
    pipeline = Pipeline(Models(model_folders), SqliteStore())
    with LiveView("demo feed, model-written and model-labelled", stderr=False) as view:
        _watch(batches, pipeline, view, None)
    click.echo('Next: stimmung classify --text "Was für ein herrlicher Tag!"', err=True)


def _watch(
    batches: Iterable[Batch], pipeline: "Pipeline", view: "LiveView", write: Write | None
) -> None:
    for batch in batches:
        outputs = pipeline.process(
            [item.post if isinstance(item, Example) else item for item in batch]
        )
        if write:
            write(outputs)
        pipeline.learn(
            [
                Feedback(
                    id=item.post.id, label=item.label, text=item.post.text, lang=item.post.lang
                )
                for item in batch
                if isinstance(item, Example)
            ]
        )
        view.show(outputs, pipeline.quality())


def _at_rate(batches: Iterable[Batch], rate: float) -> Iterator[Batch]:
    for batch in batches:
        due = time.monotonic() + len(batch) / rate
        yield batch
        time.sleep(max(0, due - time.monotonic()))
