"""Bluesky's Jetstream, which needs no login and replays about 36 hours."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from stimmung.schemas.decoding import Fields, parse_json
from stimmung.schemas.errors import InvalidRecordError
from stimmung.schemas.platforms import jetstream
from stimmung.schemas.readers.lines import MAX_LINE_CHARS
from stimmung.streams.feeds import http
from stimmung.streams.feeds.access import is_loopback, parse_address
from stimmung.streams.feeds.base import (
    CONNECT_SECONDS,
    USUAL_BACKOFFS,
    AuthorGone,
    Backoff,
    Connected,
    DroppedError,
    Gap,
    Item,
    Position,
    Trouble,
)

_URL = "wss://jetstream.us-east.bsky.network"
_V1, _V2 = "/subscribe", "/xrpc/network.bsky.jetstream.subscribeEvents"
_STALL_SECONDS = 30
# The cursor is a time, as a sequence number holds for one server only. Servers' clocks differ.
_STEP_BACK = timedelta(seconds=5)
# The network is never quiet for this long.
_LONGEST_PAUSE = timedelta(seconds=30)


class Bluesky:
    """An address without a path is asked for the newer protocol first."""

    name = "bluesky"
    backoffs: Mapping[Trouble, Backoff] = USUAL_BACKOFFS

    def __init__(self, url: str | None = None, stall_seconds: float | None = None) -> None:
        self._url = parse_address(url or _URL, "ws", "wss")
        self.address = self._url.geturl()
        self._stall_seconds = stall_seconds or _STALL_SECONDS

    def listen(self, since: datetime | None) -> Iterator[Item]:
        try:
            with self._connect(since) as socket:
                yield Connected()
                yield from self._items(socket, since)
        except ConnectionClosed:
            raise DroppedError("the server closed the connection") from None
        except (OSError, WebSocketException) as error:
            raise DroppedError(http.network_cause(error)) from None

    def _connect(self, since: datetime | None) -> ClientConnection:
        if self._url.path:
            return self._subscribe(self._url.path, since)
        try:
            return self._subscribe(_V2, since)
        except http.RefusedError as error:
            if error.status != 404:
                raise
        return self._subscribe(_V1, since)

    def _subscribe(self, path: str, since: datetime | None) -> ClientConnection:
        query: dict[str, object] = {"wantedCollections": jetstream.COLLECTION}
        if path.endswith(_V2):
            query = {"collections": jetstream.COLLECTION, "kinds": ["commit", "account"]}
        # No post is this large, and one such event would end every connection that reaches it.
        query["maxMessageSizeBytes"] = MAX_LINE_CHARS // 2
        if since:
            query["cursor"] = jetstream.microseconds(since - _STEP_BACK)
        try:
            return connect(
                self._url._replace(path=path, query=urlencode(query, doseq=True)).geturl(),
                open_timeout=CONNECT_SECONDS,
                close_timeout=1,
                # While a slow consumer holds the socket back, no pong would be read.
                ping_interval=None,
                max_size=MAX_LINE_CHARS,
                proxy=None if is_loopback(self._url) else True,
            )
        except InvalidStatus as error:
            answer = error.response
            headers = {name.lower(): value for name, value in answer.headers.raw_items()}
            if answer.status_code < 300:
                raise DroppedError("the answer is no WebSocket") from None
            raise http.refusal(
                answer.status_code, headers, answer.body.decode(errors="replace")
            ) from None

    def _items(self, socket: ClientConnection, awaited: datetime | None) -> Iterator[Item]:
        while True:
            try:
                frame = socket.recv(self._stall_seconds, decode=False)
            except TimeoutError:
                raise DroppedError(f"silent for {self._stall_seconds:g} s") from None
            try:
                record = parse_json(frame)
                kind, body = jetstream.unwrapped(record)
                if kind == "error":
                    raise DroppedError(http.explanation(body))
                time = jetstream.time_of(body)
                # From a cursor in the future, a server would start live.
                time = time and min(time, datetime.now(UTC))
                # A server moves a cursor that is too old forward; protocol v1 does not say so.
                if time and awaited and time - awaited > _LONGEST_PAUSE:
                    yield Gap(awaited, time)
                awaited = None if time else awaited
                yield from (
                    [_author_gone(body)] if _is_deleted(kind, body) else jetstream.events(record)
                )
                if time:
                    yield Position(time)
            except InvalidRecordError as error:
                yield error


def _is_deleted(kind: str, body: Fields) -> bool:
    """An account that is deactivated, suspended or taken down can come back."""
    return kind == "account" and body.get("status") == "deleted" and bool(body.get("did"))


def _author_gone(body: Fields) -> AuthorGone:
    return AuthorGone(f"at://{body['did']}/")
