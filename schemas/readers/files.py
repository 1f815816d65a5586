"""Opens a file or standard input, tells its format, and names each record that it cannot use."""

import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar
from uuid import uuid4

from stimmung.schemas.decoding import Fields, parse_json, to_post
from stimmung.schemas.errors import InvalidRecordError, StimmungError, excerpt
from stimmung.schemas.readers.columns import Columns, FindFields
from stimmung.schemas.readers.lines import Line, Row, numbered_lines
from stimmung.schemas.readers.tables import DELIMITERS, find_header, is_surely_a_table, read_table

STDIN = "-"
FORMATS = ("jsonl", "text", "csv", "tsv")
_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "tsv"}
_HEAD_BYTES = 65_536
_HEAD_LINES = 20
_ONE_JSON_VALUE = re.compile(r'\[\s*\{\s*"|\{\n"')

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
            origin = str(Path(source).resolve() if not piped and file.seekable() else uuid4())
            stream: io.BufferedReader = io.BufferedReader(file, _HEAD_BYTES)
            suffix = Path(source).suffix.lower()
            for number, fields in _rows(stream, suffix, options, convert is not to_post):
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


def _rows(
    stream: io.BufferedReader, suffix: str, options: ReadOptions, needs_label: bool
) -> Iterator[Row]:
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
    if not options.format and _ONE_JSON_VALUE.match("\n".join(filled[:3])):
        raise StimmungError("this is one JSON array or object; write one JSON object per line")
    find = lru_cache(maxsize=64)(partial(options.columns.find, needs_label=needs_label))
    if form == "jsonl" or (not options.format and _looks_like_json_lines(filled)):
        return _read_json_lines(lines, find)
    if form == "text":
        return _read_text_lines(lines)

    header = find_header(head, find, "\t" if options.format == "tsv" else DELIMITERS)
    expected = form or options.columns != Columns()
    if header and (expected or is_surely_a_table(header, head)):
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


def _read_json_lines(lines: Iterator[Line], find: FindFields) -> Iterator[Row]:
    @lru_cache(maxsize=64)
    def renaming(keys: tuple[str, ...]) -> dict[str, str] | None:
        """None where each key is the name of a field already."""
        names = find(keys) | {key: key for key in ("meta", "deleted") if key in keys}
        return None if names == {key: key for key in keys} else names

    for line in lines:
        if line.fault:
            yield line.number, line.fault
        elif not line.text.isspace():
            try:
                record = parse_json(line.text)
                names = renaming(tuple(record))
            except StimmungError as error:
                yield line.number, InvalidRecordError(str(error))
            else:
                if names is not None:
                    record = {field: record[key] for field, key in names.items()}
                yield line.number, record


def _read_text_lines(lines: Iterator[Line]) -> Iterator[Row]:
    for line in lines:
        if line.fault or not line.text.isspace():
            yield line.number, line.fault or {"text": line.text.rstrip("\n")}
