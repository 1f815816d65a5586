"""Opens a file or standard input, tells its format, and names each record that it cannot use."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar
from uuid import uuid4

from stimmung.schemas.decoding import Fields, parse_json
from stimmung.schemas.errors import InvalidRecordError, StimmungError, excerpt
from stimmung.schemas.readers.columns import Columns
from stimmung.schemas.readers.lines import Line, Row, numbered_lines
from stimmung.schemas.readers.tables import DELIMITERS, Header, find_header, read_table

STDIN = "-"
FORMATS = ("jsonl", "text", "csv", "tsv")
_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "tsv"}
_HEAD_BYTES = 65_536
_HEAD_LINES = 20

T = TypeVar("T")


@dataclass(frozen=True)
class ReadOptions:
    """What overrules the file: its format, its columns, and the language of its posts."""

    format: str | None = None
    columns: Columns = field(default_factory=Columns)
    lang: str | None = None


class Reject(NamedTuple):
    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.cause}"


def read(
    source: str | Path, convert: Callable[[Fields, str], T], options: ReadOptions | None = None
) -> Iterator[T | Reject]:
    """Yield `convert(fields, place)` or a `Reject` for each record, in order.

    Raises `StimmungError` where the whole file is unusable.
    """
    options = options or ReadOptions()
    piped = source == STDIN
    name = "standard input" if piped else str(source)
    try:
        with io.FileIO(sys.stdin.fileno() if piped else source, closefd=not piped) as file:
            # A pipe brings other posts each time, so its lines must not share ids with the last.
            origin = Path(source).resolve() if not piped and file.seekable() else uuid4()
            stream: io.BufferedReader = io.BufferedReader(file, _HEAD_BYTES)
            for number, fields in _rows(stream, Path(source).suffix.lower(), options):
                try:
                    if isinstance(fields, InvalidRecordError):
                        raise fields
                    if options.lang:
                        fields["lang"] = options.lang
                    yield convert(fields, f"{origin}:{number}")
                except InvalidRecordError as error:
                    yield Reject(name, number, str(error))
    except OSError as error:
        raise StimmungError(f"{name}: {error.strerror}") from None
    except StimmungError as error:
        raise StimmungError(f"{name}: {error}") from None


def _rows(stream: io.BufferedReader, suffix: str, options: ReadOptions) -> Iterator[Row]:
    # Look only at what has arrived: waiting for more would stall a live pipe.
    arrived = stream.peek()
    if arrived[:64].count(0) > 1:
        raise StimmungError("not UTF-8 text (UTF-16, compressed or binary?); save it as UTF-8")
    lines = numbered_lines(stream)
    head = list(islice(lines, min(_HEAD_LINES, len(arrived.splitlines()))))
    while head and not any(line.text.strip() or line.fault for line in head):
        head = list(islice(lines, 1))
    lines = chain(head, lines)
    filled = [line.text.strip() for line in head if line.text.strip()]
    if not head:
        return iter(())

    form = options.format or _SUFFIXES.get(suffix)
    if not options.format and filled and "".join(filled[:3]).replace(" ", "").startswith('[{"'):
        raise StimmungError("this is one JSON array; write one JSON object per line")
    if form == "jsonl" or (not options.format and _looks_like_json_lines(filled)):
        return _read_json_lines(lines, options.columns)
    if form == "text":
        return _read_text_lines(lines)

    header = find_header(head, options.columns, "\t" if options.format == "tsv" else DELIMITERS)
    expected = form or options.columns != Columns()
    if header and (expected or len(header.fields) > 1 or _fits(header, head)):
        return read_table(lines, header)
    if expected:
        raise StimmungError(
            f"no header with a {options.columns.text or 'text'!r} column; the file starts with "
            f"{excerpt(''.join(filled[:1]))}. Use --text-column, or --format text for plain lines"
        )
    return _read_text_lines(lines)


def _looks_like_json_lines(filled: Sequence[str]) -> bool:
    objects = sum(line.replace(" ", "").startswith('{"') for line in filled)
    return objects > 0 and 2 * objects >= len(filled)


def _fits(header: Header, head: Sequence[Line]) -> bool:
    """Tells a table from plain lines of which one happens to contain the word "text"."""
    below = [line.text for line in head if line.number > header.line_number and line.text.strip()]
    rows = sum(text.count(header.delimiter) >= len(header.names) - 1 for text in below)
    return len(header.names) > 1 and 2 * rows > len(below)


def _read_json_lines(lines: Iterator[Line], columns: Columns) -> Iterator[Row]:
    find = lru_cache(maxsize=64)(columns.find)
    for number, text, fault in lines:
        if fault:
            yield number, fault
        elif not text.isspace():
            try:
                record = parse_json(text)
                names = find(tuple(record))
            except StimmungError as error:
                yield number, InvalidRecordError(str(error))
            else:
                fields = {key: record[key] for key in ("meta", "deleted") if key in record}
                yield number, fields | {field: record[key] for field, key in names.items()}


def _read_text_lines(lines: Iterator[Line]) -> Iterator[Row]:
    for number, text, fault in lines:
        if fault or not text.isspace():
            yield number, fault or {"text": text.rstrip("\n")}
