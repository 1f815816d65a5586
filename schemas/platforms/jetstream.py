"""Bluesky's Jetstream, in the envelopes of both its protocols."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct

from stimmung.schemas.decoding import Event, Fields, Skip, filled, validate
from stimmung.schemas.errors import InvalidRecordError
from stimmung.schemas.messages import DECLARED_LANG
from stimmung.schemas.spellings import parse_language, parse_time

COLLECTION = "app.bsky.feed.post"
_EPOCH = datetime.fromtimestamp(0, UTC)


class _Record(Struct):
    text: str = ""
    langs: list[str] | None = None


class _Commit(Struct):
    did: str
    operation: str
    rkey: str
    record: _Record | None = None


def recognises(record: Fields) -> bool:
    if "did" in record and ("time_us" in record or "commit" in record):
        return "kind" in record or "commit" in record
    return record.get("$type") in ("message", "error") or "jetstream" in str(record.get("$type"))


def unwrapped(record: Fields) -> tuple[str, Fields]:
    """An event's kind, and its fields with those of its commit or account among them."""
    inner = record.get("payload")
    body = inner if isinstance(inner, dict) else record
    kind = str(body.get("kind") or body.get("$type") or "commit").rpartition("#")[2]
    details = body.get(kind)
    return kind, details | body if isinstance(details, dict) else body


def time_of(body: Fields) -> datetime | None:
    """The server's time. A record's own `createdAt` is whatever its author's client claims."""
    time = body.get("time_us") or body.get("witnessedAt") or body.get("time")
    return parse_time(time, "time") if time else None


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)


def events(record: Fields) -> list[Event]:
    kind, body = unwrapped(record)
    if kind != "commit" or body.get("collection") != COLLECTION:
        return [Skip("not a post")]
    commit, time = validate(body, _Commit), time_of(body)
    post_id = f"at://{commit.did}/{COLLECTION}/{commit.rkey}"
    if commit.operation == "delete":
        return [{"id": post_id, "deleted": True}]
    if commit.record is None:
        raise InvalidRecordError("missing field `record`")
    post = filled(
        id=post_id,
        text=commit.record.text,
        revision=(microseconds(time) if time else 1) if commit.operation == "update" else 0,
        created_at=time,
        source="bluesky",
        meta=filled(**{DECLARED_LANG: parse_language((commit.record.langs or [""])[0])}),
    )
    return [post]
