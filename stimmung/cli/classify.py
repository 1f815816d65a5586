import sys
from itertools import chain
from pathlib import Path

import click

from stimmung.cli import options
from stimmung.cli.intake import Intake, progress
from stimmung.cli.output import Destination, writing
from stimmung.models.cascade import Escalation
from stimmung.schemas.decoding import POSTS
from stimmung.schemas.writers.grid import labelled
from stimmung.streams.batching import batch_size


@click.command()
@click.argument("files", nargs=-1, type=options.SOURCE)
@click.option("--text", "texts", multiple=True, help="A post to label; may be repeated.")
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    help="Label in N processes.",
)
@options.output
@options.models
@options.cascade
@options.metaphors
@options.state
@options.reading
def classify(
    files: tuple[str, ...],
    texts: tuple[str, ...],
    jobs: int,
    output: Destination | None,
    model_names: tuple[str, ...],
    escalation: Escalation | None,
    metaphors: Path | None,
    state: Path,
    intake: Intake,
) -> None:
    """Label posts, in order, as JSON Lines.

    FILES are JSON, CSV, Excel, a platform's export, a corpus or one post a line, also compressed
    or in folders; - is standard input. What feedback has taught is used, and nothing is remembered.
    """
    files = options.files_or_pipe(files, texts)

    from stimmung.models.folders import Models
    from stimmung.streams import embedded

    models = Models(model_names, escalation, metaphors, may_be_analysed=True)
    served = embedded.served_models(models, state)
    typed = intake.typed(texts)
    posts_hidden = output is not None or not sys.stdout.isatty()
    with (
        writing(output or Destination(), files, intake, labelled(bool(metaphors))) as write,
        progress("Labelled", shown=bool(files) and posts_hidden) as advance,
    ):
        batches = chain([typed], intake.batches(files, POSTS, batch_size(models)))
        if jobs == 1:
            for batch in batches:
                write(embedded.label_or_reject(batch, served, intake.reject))
                advance(len(batch))
        else:
            from stimmung.streams.parallel import Setup, label_in_parallel

            setup = Setup(model_names, escalation, metaphors, state)
            for lines, count in label_in_parallel(batches, jobs, setup, intake.reject):
                write(lines)
                advance(count)
