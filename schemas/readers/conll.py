"""CoNLL-style columns: a word on each line, and an empty line after each sentence."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from statistics import mode

from stimmung.schemas.errors import InvalidRecordError
from stimmung.schemas.readers.lines import Line
from stimmung.schemas.readers.options import Row
from stimmung.schemas.sentences import (
    LABEL_NAMES,
    MAX_WORDS,
    TAG_NAMES,
    is_word_label,
    parse_word_label,
    plain_name,
    plain_word,
)

_SEPARATORS = "\t;, "
_NAMES = {
    "word": ("word", "token", "form", "words", "tokens"),
    "label": LABEL_NAMES,
    "tag": TAG_NAMES,
    "genre": ("genre",),
    "sentence": ("sentence", "sentenceid", "sentid", "senix", "sent"),
}
_COMMENT = re.compile(r"#\s*(?P<key>\w[\w .-]{0,40}?)\s*=\s*(?P<value>.*)|-DOCSTART-.*")
_TAG = re.compile(r"[A-Z][A-Z\d$]{1,6}")
# CoNLL-U's numbers for a contraction and for an unspoken word. Neither is a word to label.
_NO_WORD = re.compile(r"\d+[-.]\d+")
_MOST = 0.7


@dataclass(frozen=True)
class _Layout:
    separator: str
    width: int
    places: dict[str, int]
    first_line: int
    header: Sequence[str] = ()


def read_conll(head: Sequence[Line], lines: Iterable[Line]) -> Iterator[Row] | None:
    """None where the first lines have no column of labels beside a column of words."""
    head = [line for line in head if not _COMMENT.fullmatch(line.text)]
    layout = next(filter(None, (_layout(head, one) for one in _SEPARATORS)), None)
    return _sentences(lines, layout) if layout else None


def _layout(head: Sequence[Line], separator: str) -> _Layout | None:
    split = [(line.number, _cells(line.text, separator)) for line in head]
    split = [(number, cells) for number, cells in split if cells and cells[0][:1] != "#"]
    for number, cells in split:
        names = list(map(plain_name, cells))
        places = {
            field: names.index(found)
            for field, known in _NAMES.items()
            if (found := next((name for name in known if name in names), None))
        }
        if {"word", "label"} <= places.keys():
            return _Layout(separator, len(cells), places, number + 1, cells)
    width = mode([len(cells) for _, cells in split] or [0])
    rows = [(number, cells) for number, cells in split if len(cells) == width]
    places = _by_content([cells for _, cells in rows])
    if not places or len(rows) < _MOST * len(split):
        return None
    first = next(number for number, cells in rows if is_word_label(cells[places["label"]]))
    # What stands above is a title, unless it could be a word that has lost its label.
    for number, cells in reversed(split):
        if number == first - 1 and len(cells) <= width and " " not in "".join(cells):
            first = number
    return _Layout(separator, width, places, first)


def _by_content(rows: Sequence[Sequence[str]]) -> dict[str, int]:
    def mostly(fits: Callable[[str], object]) -> list[int]:
        columns = enumerate(zip(*rows, strict=True))
        return [n for n, cells in columns if sum(map(bool, map(fits, cells))) >= _MOST * len(cells)]

    words = mostly(lambda cell: " " not in cell and not cell.isdigit())
    labels = [place for place in mostly(is_word_label) if words and place > words[0]]
    if not labels:
        return {}
    places = {"word": words[0], "label": labels[-1]}
    tags = mostly(lambda cell: _TAG.fullmatch(cell) or not re.search(r"\w", cell))
    tags = [place for place in tags if place not in places.values()]
    return places | {"tag": tags[0]} if tags else places


def _cells(text: str, separator: str) -> list[str]:
    """Without empty ones at the end."""
    cells = text.split() if separator == " " else text.split(separator)
    # A lone quotation mark is a word, and opens no cell.
    if '"' in text and separator != " ":
        with suppress(csv.Error):
            cells = next(
                csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True)
            )
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _sentences(lines: Iterable[Line], layout: _Layout) -> Iterator[Row]:
    genre, sentence = "", layout.places.get("sentence")

    def rows() -> Iterator[tuple[object, Line, list[str], str]]:
        """The words' lines. Those of a sentence start with the same key."""
        nonlocal genre
        gaps, number = 0, ""
        for line in lines:
            cells = _cells(line.text, layout.separator)
            if comment := _COMMENT.fullmatch(line.text):
                if (comment["key"] or "").lower() == "genre":
                    genre = comment["value"].strip()
            elif not (cells or line.fault) or cells == layout.header != ():
                gaps += 1
            elif line.number >= layout.first_line and (line.fault or _is_word(cells, layout)):
                if sentence is not None:
                    # Some tables number a sentence in its first row only.
                    number = "".join(cells[sentence : sentence + 1]) or number
                yield number or gaps, line, cells, genre

    for _, found in groupby(rows(), key=lambda row: row[0]):
        yield _sentence([row[1:] for row in islice(found, MAX_WORDS + 1)], layout)


def _is_word(cells: Sequence[str], layout: _Layout) -> bool:
    label = "".join(cells[layout.places["label"] :][:1])
    if cells[0].startswith("#") or (layout.places["word"] and _NO_WORD.fullmatch(cells[0])):
        return len(cells) == layout.width and is_word_label(label)
    return True


def _sentence(rows: Sequence[tuple[Line, list[str], str]], layout: _Layout) -> Row:
    """One bad line costs its sentence, whose other words would lack their context."""
    places, (first, _, genre) = layout.places, rows[0]
    if len(rows) > MAX_WORDS:
        cause = f"the sentence has more than {MAX_WORDS:,} words; end each with an empty line"
        return first.number, InvalidRecordError(cause)
    words, labels, tags = [], [], []
    for line, cells, _ in rows:
        named = {name: cells[place] for name, place in places.items() if place < len(cells)}
        try:
            if line.fault:
                raise line.fault
            if len(cells) > layout.width:
                raise InvalidRecordError(f"there are {len(cells)} columns, not {layout.width}")
            if missing := [name for name in ("word", "label") if not named.get(name)]:
                raise InvalidRecordError(f"column {places[missing[0]] + 1} has no {missing[0]}")
            labels.append(parse_word_label(named["label"]))
        except InvalidRecordError as error:
            return line.number, error
        words.append(plain_word(named["word"]))
        tags.append(named.get("tag", ""))
        genre = named.get("genre") or genre
    fields = {"words": words, "labels": labels, "genre": genre.lower()}
    return first.number, fields | {"tags": tags if all(tags) else []}
