"""Numbered lines of UTF-8 text, of bounded length."""

import io
from collections.abc import Iterator

from msgspec import Struct

from stimmung.schemas.decoding import Fields, is_unicode
from stimmung.schemas.errors import InvalidRecordError

MAX_LINE_CHARS = 4_000_000


class Line(Struct, gc=False):
    number: int
    text: str
    fault: InvalidRecordError | None = None


# What a format's reader makes of its lines: where a record starts, and its fields or its fault.
Row = tuple[int, Fields | InvalidRecordError]


def numbered_lines(stream: io.BufferedReader) -> Iterator[Line]:
    # Bad bytes become surrogates, so that they cost one line and not the rest of the file.
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    number = 0
    while line := text.readline(MAX_LINE_CHARS):
        number += 1
        if len(line) == MAX_LINE_CHARS and not line.endswith("\n"):
            cause = f"the line is longer than {MAX_LINE_CHARS:,} characters"
            yield Line(number, "", InvalidRecordError(cause))
            while line and not line.endswith("\n"):
                line = text.readline(MAX_LINE_CHARS)
        elif not is_unicode(line):
            yield Line(number, line, InvalidRecordError("not UTF-8; save the file as UTF-8"))
        else:
            yield Line(number, line)
