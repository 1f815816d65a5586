"""Kafka records to messages and back. A record that cannot be read becomes a dead letter."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

import msgspec
from aiokafka import ConsumerRecord
from msgspec import Struct

from stimmung.schemas import decoding
from stimmung.schemas.errors import InvalidRecordError, StimmungError
from stimmung.schemas.messages import DeadLetter, Deletion, Feedback, LabelledPost, Post, encode
from stimmung.schemas.packs import PACK_FORMAT, Pack
from stimmung.schemas.platforms import platform_of

T = TypeVar("T")
DeadLetters = list[tuple[bytes | None, DeadLetter]]

_DEAD_LETTER_BYTES = 512 * 1024
_MAX_KEY_BYTES = 8_000
_ORIGIN_HEADER = "stimmung-origin"
_UNREADABLE = msgspec.DecodeError, UnicodeError, RecursionError


class Record(Struct, gc=False):
    key: bytes | None
    value: bytes
    headers: list[tuple[str, bytes]] = []


class Origin(Struct):
    """Where and when a record was first written. A resent one keeps it, so it is no new record."""

    topic: str
    partition: int
    offset: int
    at: datetime | None = None

    @property
    def place(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"


class _PackHeader(Struct):
    format: int


def decode_all(
    records: Iterable[ConsumerRecord], decode: Callable[[ConsumerRecord], T], stage: str
) -> tuple[list[T], DeadLetters]:
    decoded: list[T] = []
    letters: DeadLetters = []
    for record in records:
        try:
            decoded.append(decode(record))
        except InvalidRecordError as error:
            original = record.value and record.value[:_DEAD_LETTER_BYTES]
            letter = DeadLetter(
                **msgspec.structs.asdict(_origin(record)),
                stage=stage,
                reason=str(error),
                original=original,
                truncated=original != record.value,
            )
            letters.append((record.key and record.key[:_MAX_KEY_BYTES], letter))
    return decoded, letters


def from_raw(record: ConsumerRecord) -> list[Post | Deletion | decoding.Skip]:
    """One of Stimmung's messages, or what a platform's event holds."""
    # The time is of no use to a post, and costs as much as reading it.
    origin = _resent_from(record) or Origin(record.topic, record.partition, record.offset)
    fields = decoding.parse_json(record.value)
    if not (platform := platform_of(fields)):
        return [decoding.to_post(fields, origin.place)]
    return [
        decoding.to_post(event, f"{origin.place}.{number}") if isinstance(event, dict) else event
        for number, event in enumerate(platform.events(fields))
    ]


def from_labels(record: ConsumerRecord) -> LabelledPost | Deletion:
    try:
        return msgspec.json.decode(record.value or b"", type=LabelledPost)
    except _UNREADABLE:
        return decoding.to_output(decoding.parse_json(record.value))


def from_feedback(record: ConsumerRecord) -> Feedback | decoding.Skip:
    origin = _origin(record)
    feedback = decoding.to_feedback(decoding.parse_json(record.value), origin.place)
    if isinstance(feedback, Feedback):
        # The record's own time is the same on a redelivery, which the clock is not.
        feedback.at = feedback.at or origin.at or time_of(record)
    return feedback


def from_pack(record: ConsumerRecord) -> Pack:
    try:
        pack = msgspec.json.decode(record.value or b"", type=Pack)
    except _UNREADABLE as error:
        with suppress(*_UNREADABLE):
            _check_format(msgspec.json.decode(record.value or b"", type=_PackHeader).format, record)
        raise InvalidRecordError(f"not a record of Stimmung's inner topics: {error}") from None
    _check_format(pack.format, record)
    return pack


def from_dead_letters(record: ConsumerRecord) -> DeadLetter | None:
    """None for anything else that was written to their topic."""
    try:
        return msgspec.json.decode(record.value or b"", type=DeadLetter)
    except _UNREADABLE:
        return None


def to_resent(key: bytes | None, letter: DeadLetter) -> Record:
    origin = Origin(letter.topic, letter.partition, letter.offset, letter.at)
    return Record(key, letter.original or b"", [(_ORIGIN_HEADER, encode(origin))])


def _check_format(found: int, record: ConsumerRecord) -> None:
    # These posts are sound, so they wait in their topic for a worker that can read them.
    if found > PACK_FORMAT:
        raise StimmungError(f"{record.topic} is in format {found} and needs a newer Stimmung")


def _origin(record: ConsumerRecord) -> Origin:
    own = Origin(record.topic, record.partition, record.offset, time_of(record))
    return _resent_from(record) or own


def _resent_from(record: ConsumerRecord) -> Origin | None:
    for name, value in record.headers:
        if name == _ORIGIN_HEADER:
            with suppress(*_UNREADABLE):
                origin = msgspec.json.decode(value or b"", type=Origin)
                if origin.topic == record.topic and (origin.at is None or origin.at.tzinfo):
                    return origin
    return None


def time_of(record: ConsumerRecord) -> datetime:
    return datetime.fromtimestamp(min(max(0, record.timestamp or 0) / 1000, 1e11), UTC)
