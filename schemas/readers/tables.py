"""CSV and TSV with a header."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from stimmung.schemas.errors import InvalidRecordError
from stimmung.schemas.readers.columns import FindFields
from stimmung.schemas.readers.lines import Line, Row
from stimmung.schemas.spellings import is_label, looks_like_formula

DELIMITERS = ",;\t|"
_WHOLE_NUMBER = re.compile(r"(\d{1,15})\.0")


class Header(NamedTuple):
    line_number: int
    delimiter: str
    names: list[str]
    fields: dict[str, str]


def find_header(head: Sequence[Line], find: FindFields, delimiters: str) -> Header | None:
    """The line that names the most known columns; a title may stand above it, but no rows."""
    candidates = []
    for delimiter in delimiters:
        below_rows = False
        for line in head:
            names = [_unguarded(name.strip()) for name in _cells_of(line.text, delimiter)]
            fields = find(tuple(names))
            usable = "text" in fields or {"id", "label"} <= fields.keys()
            # One known name below other rows is more likely a post that says "Post".
            if usable and (len(fields) > 1 or not below_rows):
                candidates.append(Header(line.number, delimiter, names, fields))
            below_rows |= sum(map(bool, names)) > 1
    return max(candidates, key=lambda one: (len(one.fields), -one.line_number), default=None)


def is_surely_a_table(header: Header, head: Sequence[Line]) -> bool:
    """Tells a table without a telling file name from posts such as "Like, comment, share"."""
    filled = [line for line in head if line.text.strip()]
    on_top = filled[0].number == header.line_number
    if on_top and (len(header.fields) > 1 or filled[0].text.strip().lower() == "text"):
        return True
    below = [line.text for line in filled if line.number > header.line_number]
    rows = sum(len(_cells_of(text, header.delimiter)) == len(header.names) for text in below)
    return len(header.names) > 1 and (on_top or len(header.fields) > 1) and rows > 0.7 * len(below)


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
        row = dict(zip(header.names, map(_unguarded, cells), strict=False))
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
    elif (fault and delimiter == "\t") or (not fault and _are_whole_rows(taken, header)):
        cells, fault = first.text.rstrip("\n").split(delimiter), None
    elif not fault:
        first = next((line for line in taken if line.fault), first)
        del taken[1:]
    body.put_back(taken[1:])
    if fault := first.fault or fault:
        raise fault
    return cells


def _split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> list[str]:
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), [])


def _cells_of(line: str, delimiter: str) -> list[str]:
    try:
        return _split([line], delimiter)
    except csv.Error:
        return []


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running the cell."""
    return cell[1:] if cell[:1] == "'" and looks_like_formula(cell[1:]) else cell


def _are_whole_rows(lines: Sequence[Line], header: Header) -> bool:
    """Whether quotes that seem to enclose line breaks are just text in rows of their own."""
    rows = [line.text.split(header.delimiter) for line in lines]
    if len(rows) < 2 or len(header.names) < 2 or any(len(row) != len(header.names) for row in rows):
        return False

    def always(field: str, fits: Callable[[str], bool]) -> bool:
        name = header.fields.get(field)
        return name is not None and all(fits(row[header.names.index(name)].strip()) for row in rows)

    # Posts hold no tabs, but commas often enough that it takes more evidence.
    return header.delimiter == "\t" or always("id", str.isdigit) or always("label", is_label)
