"""A live feed as batches, with a cursor that moves only past what is safe."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Final
from uuid import uuid4

from msgspec import Struct

from stimmung.schemas.decoding import Skip, to_post
from stimmung.schemas.errors import InvalidRecordError
from stimmung.schemas.messages import Deletion, Post
from stimmung.streams.batching import live_batches
from stimmung.streams.feeds.base import (
    AuthorGone,
    Connected,
    Disconnected,
    Feed,
    Gap,
    Item,
    Position,
)
from stimmung.streams.feeds.pacing import duration
from stimmung.streams.feeds.reconnecting import follow
from stimmung.streams.recent import Recent
from stimmung.streams.stores.base import Store, Table, decode

CURSORS: Final = Table("cursors", 100)
_SAVE_SECONDS = 1
# More than a feed repeats when it steps back a few seconds.
_SAVED_DIGESTS = 2_000

Message = Post | Deletion | AuthorGone


class Cursor(Struct):
    """`digests` are those of the last messages, which a resumed feed sends again."""

    time: datetime | None = None
    digests: list[str] = []


class Subscription:
    """`purpose` tells apart the cursors of those who follow one feed for different ends."""

    def __init__(
        self, feed: Feed, store: Store, purpose: str, report: Callable[[str], None]
    ) -> None:
        self.skipped: Counter[str] = Counter()
        self.unreadable = self.gaps = 0
        self.missed = timedelta()
        self._feed, self._store, self._report = feed, store, report
        self._key = _digest(f"{feed.name} {feed.address} {purpose}")
        self._seen = Recent()
        self._is_connected = False
        self._position: datetime | None = None

    def batches(self, *, resume: bool = True) -> Generator[list[Message]]:
        """A batch counts as safe once the next one is asked for."""
        stored = decode(self._store.read(CURSORS, [self._key])[0], Cursor) if resume else None
        safe = saved = stored or Cursor()
        if safe.time:
            self._report(f"last followed up to {_clock(safe.time)}; --from-now would ignore that")
        self._position = safe.time
        self._seen.add(*safe.digests)
        saved_at = 0.0
        try:
            for items in live_batches(_converted(follow(self._feed, safe.time))):
                yield [message for item in items if (message := self._take(item))]
                if items:
                    safe = Cursor(self._position, self._seen.latest(_SAVED_DIGESTS))
                if safe is not saved and time.monotonic() - saved_at > _SAVE_SECONDS:
                    saved, saved_at = self._save(safe), time.monotonic()
        finally:
            if safe is not saved:
                self._save(safe)

    def status(self) -> str:
        behind = datetime.now(UTC) - self._position if self._position else timedelta()
        state = f"{duration(behind)} behind" if behind > timedelta(minutes=1) else "live"
        return ", ".join([state if self._is_connected else "connecting", *self.losses()])

    def losses(self) -> list[str]:
        gaps = f"{self.gaps:,} gap{'s' * (self.gaps > 1)} of {duration(self.missed)} in all"
        return [gaps] * bool(self.gaps) + [f"{self.unreadable:,} unreadable"] * bool(
            self.unreadable
        )

    def _take(self, item: Item | Message) -> Message | None:
        if isinstance(item, Post | Deletion):
            digest = _digest(f"{item.id} {item.revision if isinstance(item, Post) else 'deleted'}")
            if digest not in self._seen:
                self._seen.add(digest)
                return item
            self.skipped["sent twice"] += 1
        elif isinstance(item, AuthorGone):
            return item
        elif isinstance(item, Position):
            self._position = item.time
        elif isinstance(item, Skip):
            self.skipped[item.reason] += 1
        elif isinstance(item, InvalidRecordError):
            self.unreadable += 1
            self._report(f"an unreadable event: {item}")
        elif isinstance(item, Gap):
            self.gaps += 1
            self.missed += (length := max(timedelta(), item.end - item.start))
            self._report(
                f"a gap of {duration(length)} from {_clock(item.start)} cannot be refilled"
            )
        elif isinstance(item, Disconnected):
            self._is_connected = False
            self._report(f"{item.cause}; connecting again in {item.wait:.1f} s")
        elif isinstance(item, Connected):
            self._is_connected = True
            self._report(f"connected to {self._feed.address}")
        return None

    def _save(self, cursor: Cursor) -> Cursor:
        with self._store.transaction() as transaction:
            transaction.put(CURSORS, self._key, cursor)
        return cursor


def _converted(items: Iterable[Item]) -> Iterator[Item | Message]:
    for item in items:
        try:
            yield to_post(item, str(uuid4())) if isinstance(item, dict) else item
        except InvalidRecordError as error:
            yield error


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def _clock(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
