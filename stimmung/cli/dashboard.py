"""`dashboard`: the page for a cluster, or for a state folder."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stimmung.cli import options
from stimmung.cli.logs import quiet_clients
from stimmung.cli.servers import cluster_or_state, required, servers
from stimmung.cli.serving import Serving, serves
from stimmung.models.cascade import Escalation
from stimmung.streams.cluster.settings import Cluster

if TYPE_CHECKING:
    from stimmung.streams.dashboard.hub import Hub
    from stimmung.streams.dashboard.runners import Runner


@click.command()
@serves
@options.models
@options.cascade
@options.metaphors
@options.state
@options.window
@servers
def dashboard(
    serving: Serving,
    model_names: tuple[str, ...],
    escalation: Escalation | None,
    metaphors: Path | None,
    state: Path,
    window: int,
    cluster: Cluster | None,
) -> None:
    """Serve the page and the HTTP API, until interrupted.

    With --kafka it follows the cluster's output, and any number may run. Without, it shows what
    the state folder holds.
    """
    from stimmung.models.folders import Models
    from stimmung.streams.embedded import Pipeline
    from stimmung.streams.stores.sqlite import SqliteStore

    if cluster := cluster_or_state(cluster):
        from stimmung.streams.cluster.dashboard import run_dashboard
        from stimmung.streams.tasks import run_until_signalled

        def prepare(runner: "Runner") -> "Hub":
            runner.learner.set_watches(serving.watches)
            return site.open(runner, title)

        cluster, title, site = (
            required(cluster, redis=True),
            cluster.topic("labels"),
            serving.site(),
        )
        quiet_clients()
        models = Models(model_names, escalation and escalation.live(), metaphors)
        run_until_signalled(run_dashboard(cluster, models, site.access, site.listener, prepare))
    else:
        site = serving.site()
        pipeline = Pipeline(
            Models(model_names, escalation and escalation.live(), metaphors),
            SqliteStore(state),
            window,
        )
        pipeline.learner.set_watches(serving.watches)
        with suppress(KeyboardInterrupt), site.beside(pipeline, "State folder") as hub:
            _follow_other_processes(hub)


def _follow_other_processes(hub: "Hub") -> None:
    from stimmung.streams.dashboard.board import FEED_POSTS
    from stimmung.streams.dashboard.past import past_posts
    from stimmung.streams.learner import count_posts
    from stimmung.streams.stages import tag_metaphors

    store, served = hub.runner.store, hub.runner.served
    shown = count_posts(store)
    while True:
        time.sleep(0.2)
        if (total := count_posts(store)) > shown:
            posts = past_posts(store, served, min(total - shown, FEED_POSTS))[::-1]
            tag_metaphors(posts, served.models)
            hub.show(posts)
        shown = total
