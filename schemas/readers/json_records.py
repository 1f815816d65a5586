"""JSON objects to fields: by their platform's rules, or else by the names of their keys."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from stimmung.schemas.decoding import Event, Fields, Skip
from stimmung.schemas.errors import InvalidRecordError, StimmungError
from stimmung.schemas.platforms import PLATFORMS, Platform, platform_of
from stimmung.schemas.readers.columns import choose
from stimmung.schemas.readers.json_values import Record
from stimmung.schemas.readers.options import Job, Row


class _Keys(NamedTuple):
    """The key of each field, and whether they are the fields' own names and nothing else."""

    fields: dict[str, str]
    are_own: bool


def read_records(records: Iterable[Record], job: Job) -> Iterator[Row]:
    options = job.options
    chosen = PLATFORMS.get(options.format or "")
    seen: Platform | None = None

    @lru_cache(maxsize=64)
    def keys_among(keys: tuple[str, ...]) -> _Keys:
        found: dict[str, str] = {key: key for key in ("meta", "deleted") if key in keys}
        for field, places in options.columns.candidates(keys).items():
            if field == "text" or (field == "label" and job.target.reads_label):
                found[field] = keys[choose(field, keys, places)]
            else:
                found[field] = keys[places[0]]
        return _Keys(found, found == {key: key for key in keys})

    def events_of(record: Fields) -> list[Event]:
        nonlocal seen
        if platform := chosen or (None if options.columns.text else platform_of(record)):
            seen, events = platform, platform.events(record)
            if job.target.reads_label and len(events) == 1 and isinstance(events[0], dict):
                # People label a platform's records by adding a key.
                keys = tuple(record)
                if places := options.columns.candidates(keys).get("label"):
                    events[0]["label"] = record[keys[choose("label", keys, places)]]
            return events
        keys_found, are_own = keys_among(tuple(record))
        if seen and not keys_found.keys() & {"text", "id", "label"}:
            # Platforms add new kinds of notice without warning.
            return [Skip("not a post")]
        fields = record if are_own else {field: record[key] for field, key in keys_found.items()}
        if options.mirror and isinstance(meta := fields.get("meta") or {}, dict):
            fields["meta"] = _other_values(record, keys_found) | meta
        return [fields]

    for number, record in records:
        try:
            if isinstance(record, InvalidRecordError):
                raise record
            for event in events_of(record):
                yield number, event
        except StimmungError as error:
            yield number, InvalidRecordError(str(error))


def _other_values(record: Fields, keys_found: dict[str, str]) -> Fields:
    used = {key for field, key in keys_found.items() if field != "label"}
    simple = str | int | float
    return {key: one for key, one in record.items() if key not in used and isinstance(one, simple)}
