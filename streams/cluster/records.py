"""Kafka records to messages and back. A record that cannot be read becomes a dead letter."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Final, TypeVar

import msgspec
from aiokafka import ConsumerRecord
from msgspec.structs import replace

from stimmung.schemas import decoding
from stimmung.schemas.documents import PACK_FORMAT, Draft, Pack
from stimmung.schemas.errors import InvalidRecordError, StimmungError
from stimmung.schemas.messages import DeadLetter, Deletion, Feedback, LabelledPost, Post, encode

T = TypeVar("T")
DeadLetters = list[tuple[bytes | None, DeadLetter]]

# Records and batches stay well under the 1 MB that a broker accepts by default.
RECORD_BYTES: Final = 256 * 1024
_DEAD_LETTER_BYTES = 512 * 1024
_MAX_KEY_BYTES = 8_000


class _PackHeader(msgspec.Struct):
    format: int


def decode_all(
    records: Iterable[ConsumerRecord], decode: Callable[[ConsumerRecord], Iterable[T]], stage: str
) -> tuple[list[T], DeadLetters]:
    messages: list[T] = []
    letters: DeadLetters = []
    for record in records:
        try:
            messages.extend(decode(record))
        except InvalidRecordError as error:
            original = record.value and record.value[:_DEAD_LETTER_BYTES]
            letter = DeadLetter(
                topic=record.topic,
                partition=record.partition,
                offset=record.offset,
                stage=stage,
                reason=str(error),
                original=original,
                truncated=original != record.value,
            )
            letters.append((record.key and record.key[:_MAX_KEY_BYTES], letter))
    return messages, letters


def from_raw(record: ConsumerRecord) -> list[Post | Deletion]:
    return [decoding.to_post(decoding.parse_json(record.value), _place(record))]


def from_labels(record: ConsumerRecord) -> list[LabelledPost | Deletion]:
    return [decoding.to_output(decoding.parse_json(record.value))]


def from_feedback(record: ConsumerRecord) -> list[Feedback]:
    feedback = decoding.to_feedback(decoding.parse_json(record.value), _place(record))
    if isinstance(feedback, decoding.Skip):
        raise InvalidRecordError(f"the label {feedback.reason!r} cannot be learned")
    # The record's own time is the same on a redelivery, which the clock is not.
    feedback.at = feedback.at or datetime.fromtimestamp(min(record.timestamp / 1000, 1e11), UTC)
    return [feedback]


def from_pack(record: ConsumerRecord) -> list[Draft]:
    try:
        header = msgspec.json.decode(record.value or b"", type=_PackHeader)
        if header.format <= PACK_FORMAT:
            return msgspec.json.decode(record.value, type=Pack).drafts
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidRecordError(f"not a record of Stimmung's inner topics: {error}") from None
    # These posts are sound, so they wait in their topic for a worker that can read them.
    raise StimmungError(f"{record.topic} is in format {header.format} and needs a newer Stimmung")


def to_packs(drafts: Sequence[Draft]) -> Iterator[bytes]:
    pack = encode(Pack(PACK_FORMAT, list(drafts)))
    if len(pack) <= RECORD_BYTES:
        yield pack
    elif len(drafts) > 1:
        yield from to_packs(drafts[: len(drafts) // 2])
        yield from to_packs(drafts[len(drafts) // 2 :])
    else:
        # The next stage makes the document again from the text.
        yield encode(Pack(PACK_FORMAT, [replace(drafts[0], document=None)]))


def _place(record: ConsumerRecord) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"
