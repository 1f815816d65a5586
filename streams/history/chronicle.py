"""Writes the history. The learner calls it with each post once, in its own transaction."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Protocol

from stimmung.schemas.messages import Label, LabelledPost
from stimmung.streams.history.alerts import raise_alerts
from stimmung.streams.history.counts import MINUTE, Sightings, add_counts, latest_time, post_time
from stimmung.streams.history.watches import EVERYTHING, Matcher, Watch, read_watches
from stimmung.streams.stores.base import Transaction

# An archive's batch may touch thousands of minutes. One with fewer posts is not worth a look.
_BUSY_MINUTE = 5


class PastPost(Protocol):
    text: str | None
    label: Label | None
    time: int | None


def add(transaction: Transaction, posts: Sequence[LabelledPost], now: datetime) -> None:
    if not posts:
        return
    watches = read_watches(transaction)
    watches_of, arrival = Matcher(watches), now.timestamp()
    times = [post_time(post, arrival) for post in posts]
    sightings: Sightings = Counter(
        (time, watch_id, post.label)
        for time, post in zip(times, posts, strict=True)
        for watch_id in (EVERYTHING, *watches_of(post.text))
    )
    add_counts(transaction, sightings)
    minutes = Counter(time // MINUTE * MINUTE for time in times)
    busy = {minute for minute, count in minutes.items() if count >= _BUSY_MINUTE}
    raise_alerts(transaction, watches, [*busy | {max(minutes)}], now)


def count_back(
    transaction: Transaction, watch: Watch, posts: Iterable[PastPost], total: int
) -> None:
    """Gives a new watch a past, from `posts` out of the `total` that there have been."""
    watches_of, times = Matcher([watch]), []
    sightings: Sightings = Counter()
    for post in posts:
        times.append(post.time)
        if post.text and post.time is not None and watches_of(post.text):
            sightings[post.time, watch.id, post.label] += 1
    add_counts(transaction, sightings)
    if len(times) < total:
        watch.counted_from = min(filter(None, times), default=latest_time(transaction))
