from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import msgspec

from stimmung.cli import options
from stimmung.cli.intake import Intake, progress
from stimmung.cli.logs import quiet_clients
from stimmung.cli.output import Destination, writing
from stimmung.cli.servers import required, servers
from stimmung.models.cascade import Escalation
from stimmung.schemas.decoding import EXAMPLES
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.writers.grid import labelled
from stimmung.streams.cluster.settings import Cluster


@click.command()
@click.argument("file", type=options.SOURCE)
@click.option("--learn", is_flag=True, help="Return each gold label after its prediction.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
@options.output
@options.models
@options.cascade
@options.metaphors
@servers
@options.reading
def replay(
    file: str,
    learn: bool,
    as_json: bool,
    output: Destination | None,
    model_names: tuple[str, ...],
    escalation: Escalation | None,
    metaphors: Path | None,
    cluster: Cluster | None,
    intake: Intake,
) -> None:
    """Score the pipeline on a labelled corpus.

    It starts from the base models and touches no live state. With --kafka it runs its own worker
    on temporary topics.
    """
    from stimmung.models.folders import Models
    from stimmung.models.metrics import scores
    from stimmung.streams import embedded
    from stimmung.streams.replay import Replay
    from stimmung.streams.stores.sqlite import SqliteStore
    from stimmung.streams.versions import ServedModels

    models = Models(model_names, escalation, metaphors, may_be_analysed=not (learn or cluster))
    with ExitStack() as stack:
        blank = labelled(bool(metaphors))
        write = output and stack.enter_context(writing(output, [file], intake, blank))
        advance = stack.enter_context(progress("Replayed"))
        if cluster:
            from stimmung.streams.cluster.sandbox import sandbox

            quiet_clients()
            cluster = required(cluster, redis=True) if learn else replace(cluster, redis=None)
            runner = stack.enter_context(sandbox(cluster, models))
            run = Replay(models, runner.process, runner.learn if learn else None)
        elif learn:
            pipeline = embedded.Pipeline(models, SqliteStore())
            run = Replay(models, pipeline.process, pipeline.learn)
        else:
            # No feedback will come, so no post needs remembering.
            run = Replay(models, partial(embedded.label, served=ServedModels(models)), None)
        for posts in run.run(intake.records([file], EXAMPLES)):
            if write:
                write(posts)
            advance(len(posts))
        if not run.outcomes:
            raise StimmungError(f"{file}: no post with a gold label to score")

    result, frozen = scores(run.outcomes), scores(run.frozen) if learn else None
    if as_json:
        report = msgspec.to_builtins(result) | ({"frozen": frozen} if frozen else {})
        counts = {
            "skipped": intake.skipped.total(),
            "rejected": intake.rejected,
            "answered": run.answered,
        }
        click.echo(msgspec.json.encode(report | counts))
    else:
        from stimmung.cli.report import print_report

        print_report(result, frozen)
        if escalation:
            for name, count in run.answered.items():
                click.echo(f"{name} answered {count:,} ({count / result.count:.0%}).")
