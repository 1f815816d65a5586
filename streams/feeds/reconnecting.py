"""Keeps a feed connected."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime

from stimmung.schemas.errors import StimmungError
from stimmung.streams.feeds.base import (
    Connected,
    Disconnected,
    DroppedError,
    Feed,
    Item,
    Position,
    Trouble,
)

# Only a connection that has lasted this long starts the back-off afresh.
_STEADY_SECONDS = 30
# A feed that has never answered is more likely a wrong address than an outage.
_FIRST_ATTEMPTS = 6


def follow(
    feed: Feed,
    since: datetime | None,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[Item]:
    """Reads only as fast as it is asked, and ends only in a `StimmungError`."""
    attempts: Counter[Trouble] = Counter()
    has_answered = False
    while True:
        connected_at = None
        try:
            for item in feed.listen(since):
                if isinstance(item, Connected):
                    connected_at, has_answered = time.monotonic(), True
                elif isinstance(item, Position):
                    since = item.time
                yield item
        except StimmungError as error:
            raise StimmungError(f"{feed.address}: {error}") from None
        except DroppedError as drop:
            if connected_at and time.monotonic() - connected_at > _STEADY_SECONDS:
                attempts.clear()
            has_answered |= drop.trouble is not Trouble.NETWORK
            wait = drop.wait or feed.backoffs[drop.trouble].seconds(attempts[drop.trouble])
            attempts[drop.trouble] += 1
            if not has_answered and attempts.total() == _FIRST_ATTEMPTS:
                raise StimmungError(f"cannot reach {feed.address}: {drop}") from None
            yield Disconnected(str(drop), wait)
            sleep(wait)
