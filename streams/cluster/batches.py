"""The messages that an agent has decoded from one slice, with the records that they came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from aiokafka import ConsumerRecord

from stimmung.models.folders import Models
from stimmung.schemas.decoding import Skip
from stimmung.schemas.packs import Draft, Pack
from stimmung.streams import stages
from stimmung.streams.cluster.packing import from_packs
from stimmung.streams.cluster.records import (
    KeyedLetter,
    letter_for_draft,
    letter_for_record,
    timestamp_of,
)
from stimmung.streams.isolation import Failure


@dataclass(repr=False)
class Batch:
    """Messages for a stage. They hold posts, so it has no `repr` that could reach a log.

    `records` has, for each of the `entries`, the record that it was read from. `packs` hold an
    earlier stage's tokens for exactly these entries, or are left out. `since` is the timestamp of
    the oldest post on `raw`.
    """

    entries: Sequence[Draft]
    records: Sequence[ConsumerRecord] = ()
    packs: Sequence[Pack] = ()
    since: int = 0

    @classmethod
    def from_raw(cls, decoded: Sequence[tuple[ConsumerRecord, list[Draft | Skip]]]) -> Self:
        """Leaves out the skipped events."""
        entries, records = [], []
        for record, events in decoded:
            for event in events:
                if isinstance(event, Draft):
                    entries.append(event)
                    records.append(record)
        return cls(entries, records, since=min(map(timestamp_of, records), default=0))

    @classmethod
    def from_packs(cls, decoded: Sequence[tuple[ConsumerRecord, Pack]]) -> Self:
        packs = [pack for _, pack in decoded]
        return cls(
            [entry for pack in packs for entry in pack.drafts],
            [record for record, pack in decoded for _ in pack.drafts],
            packs,
            min((pack.since for pack in packs), default=0),
        )

    def normalized(self, models: Models) -> stages.Drafts:
        """The messages with their tokens, from the packs or else from the texts."""
        if self.packs:
            return from_packs(self.packs, models)
        return stages.normalize([entry.message for entry in self.entries], models)

    def part(self, start: int, stop: int) -> "Batch":
        return Batch(self.entries[start:stop], self.records[start:stop], since=self.since)

    def dead_letter(self, failure: Failure, raw_topic: str, stage: str) -> KeyedLetter:
        """A post that has a record on `raw` to itself keeps that record's bytes."""
        index, record = failure.position, self.records[failure.position]
        neighbours = self.records[max(0, index - 1) : index + 2]
        if record.topic == raw_topic and sum(other is record for other in neighbours) == 1:
            return letter_for_record(record, stage, failure.reason)
        return letter_for_draft(self.entries[index], record, raw_topic, stage, failure.reason)
