"""A Mastodon server's streaming API. It has no cursor: what passes during a drop is missed."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Final
from urllib.parse import urlencode

from stimmung.schemas.errors import InvalidRecordError
from stimmung.schemas.platforms import mastodon
from stimmung.schemas.readers.json_values import EventReader
from stimmung.streams.feeds.access import Token, address_for_token
from stimmung.streams.feeds.base import (
    USUAL_BACKOFFS,
    Backoff,
    Connected,
    Gap,
    Item,
    Position,
    Trouble,
)
from stimmung.streams.feeds.http import Client, RefusedError

TIMELINES: Final = {
    "public": "public",
    "local": "public/local",
    "remote": "public/remote",
    "home": "user",
}
_API = "/api/v1/streaming"
# Three of its heartbeats.
_STALL_SECONDS = 45


class Mastodon:
    """`timeline` is one of `TIMELINES`, or a hashtag with its #."""

    name = "mastodon"
    backoffs: Mapping[Trouble, Backoff] = USUAL_BACKOFFS

    def __init__(
        self, url: str, token: Token, timeline: str = "public", stall_seconds: float | None = None
    ) -> None:
        self._server = address_for_token(url).geturl().partition(_API)[0]
        self._path = TIMELINES.get(timeline) or f"hashtag?{urlencode({'tag': timeline[1:]})}"
        self.address = f"{self._server} ({timeline})"
        self._client = Client(token, stall_seconds or _STALL_SECONDS)

    def listen(self, since: datetime | None) -> Iterator[Item]:
        try:
            with self._client.stream(f"{self._streaming_server()}{_API}/{self._path}") as stream:
                yield Connected()
                if since:
                    yield Gap(since, stream.caught_up_at)
                yield Position(stream.caught_up_at)
                reader = EventReader()
                for line in stream:
                    try:
                        if frame := reader.read(line):
                            yield from mastodon.events(frame)
                    except InvalidRecordError as error:
                        yield InvalidRecordError(self._client.without_token(str(error)))
                    yield Position(stream.caught_up_at)
        except RefusedError as error:
            advice = "; it takes a user's token with the scope read:statuses"
            raise RefusedError(
                error.status, f"{error}{advice * (error.status in (401, 403))}"
            ) from None

    def _streaming_server(self) -> str:
        """Large servers stream from another host."""
        try:
            instance = self._client.ask(f"{self._server}/api/v2/instance", anonymous=True)
            url = str(instance["configuration"]["urls"]["streaming"] or self._server)
        except (RefusedError, InvalidRecordError, LookupError, TypeError):
            return self._server
        return address_for_token(url).geturl()
