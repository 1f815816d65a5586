"""CSV and TSV with a header."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from stimmung.schemas.errors import InvalidRecordError
from stimmung.schemas.readers.columns import Columns
from stimmung.schemas.readers.lines import Line, Row

DELIMITERS = ",;\t|"
_WHOLE_NUMBER = re.compile(r"(\d{1,15})\.0")


class Header(NamedTuple):
    line_number: int
    delimiter: str
    names: list[str]
    fields: dict[str, str]


def find_header(head: Sequence[Line], columns: Columns, delimiters: str) -> Header | None:
    """The line that names the most known columns; a title may stand above it."""
    candidates = []
    for number, line, _ in head:
        for delimiter in delimiters:
            with suppress(csv.Error):
                names = [name.strip() for name in _split([line], delimiter)]
                fields = columns.find(names)
                if "text" in fields or {"id", "label"} <= fields.keys():
                    candidates.append(Header(number, delimiter, names, fields))
    return max(candidates, key=lambda header: len(header.fields), default=None)


def read_table(lines: Iterator[Line], header: Header) -> Iterator[Row]:
    """Columns that are no field of a message are kept in `meta`."""
    body = _Rewindable(line for line in lines if line.number > header.line_number)
    width = len(header.names)
    others = [name for name in header.names if name and name not in header.fields.values()]
    for first in body:
        try:
            cells = _read_cells(first, body, header)
            if not any(cell.strip() for cell in cells) or cells == header.names:
                continue
            if any(cell.strip() for cell in cells[width:]):
                raise InvalidRecordError(
                    f"{len(cells)} cells under a header of {width}; "
                    f"put quotes around text that contains {header.delimiter!r}"
                )
        except InvalidRecordError as error:
            yield first.number, error
            continue
        row = dict(zip(header.names, cells, strict=False))
        fields: dict[str, object] = {
            field: row[name]
            for field, name in header.fields.items()
            if name in row and (field == "text" or row[name].strip())
        }
        # pandas writes whole numbers with a point once their column has a gap.
        if whole := _WHOLE_NUMBER.fullmatch(str(fields.get("id"))):
            fields["id"] = whole[1]
        if others:
            fields["meta"] = {name: row.get(name, "") for name in others}
        yield first.number, fields


class _Rewindable(Iterator[Line]):
    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines = lines
        self._returned: deque[Line] = deque()

    def __next__(self) -> Line:
        return self._returned.popleft() if self._returned else next(self._lines)

    def put_back(self, lines: Sequence[Line]) -> None:
        self._returned.extendleft(reversed(lines))


def _read_cells(first: Line, body: _Rewindable, header: Header) -> list[str]:
    """One record, which may span lines. A stray quote never swallows the lines after it."""
    taken = [first]

    def record_lines() -> Iterator[str]:
        yield first.text
        for line in body:
            taken.append(line)
            yield line.text

    delimiter, width = header.delimiter, len(header.names)
    try:
        cells = _split(record_lines(), delimiter, strict=True)
        fault = None
    except csv.Error as error:
        cells, fault = [], InvalidRecordError(f"a quote is not closed, or a cell too long: {error}")

    # TSV corpora and one-column lists are written without quoting: there a quote is just text.
    if width == 1 and (fault or len(cells) > 1):
        cells, fault = [first.text.rstrip("\n")], None
    elif delimiter == "\t" and (fault or _are_whole_rows(taken, width)):
        cells, fault = first.text.rstrip("\n").split("\t"), None
    elif not fault:
        first = next((line for line in taken if line.fault), first)
        del taken[1:]
    body.put_back(taken[1:])
    if fault := first.fault or fault:
        raise fault
    return cells


def _split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> list[str]:
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), [])


def _are_whole_rows(lines: Sequence[Line], width: int) -> bool:
    return len(lines) > 1 and all(line.text.count("\t") == width - 1 > 0 for line in lines)
