"""Reads polarity lexicons: SentiWS, Zurich, GermanPolarityClues, VADER and term-score tables."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from heapq import nlargest
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from stimmung.schemas.errors import InvalidRecordError, StimmungError, excerpt
from stimmung.schemas.readers.columns import plain
from stimmung.schemas.readers.files import File, files_at, files_in
from stimmung.schemas.readers.lines import Line, numbered_lines, with_plain_newlines
from stimmung.schemas.readers.reading import DAMAGED_ZIP, Reject
from stimmung.schemas.spellings import is_label, is_mixed, parse_label, unguarded

MAX_ENTRIES: Final = 2_000_000
MAX_TERM_CHARS: Final = 500
# The header that `lexicon induce` writes.
COLUMNS: Final = ("term", "tag", "score", "p_positive", "p_negative")

# Tag sets and taggers disagree on adjectives and adverbs, so those are one kind.
Kind = Literal["any", "noun", "verb", "other"]

_NAMES = {
    "term": ("term", "word", "wort", "begriff", "feature", "token", "form", "lemma", "phrase"),
    "tag": ("tag", "pos", "postag", "partofspeech", "wortart"),
    "score": ("score", "sentimentscore", "valence", "value", "wert", "rating", "bewertung"),
    "weight": ("weight", "gewicht", "strength", "stärke"),
    "polarity": ("polarity", "polarität", "sentiment", "label"),
    "p_positive": ("ppositive",),
    "p_negative": ("pnegative",),
}
_SEPARATORS = "\t;,| "
_HEAD_LINES = 200
_SIGNS = {"negative": -1.0, "neutral": 0.0, "positive": 1.0}
_NUMBER = re.compile(r"[-+−]?(\d{1,9}([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?")
_ZURICH = re.compile(r"(.+?)\s(POS|NEG|NEU|SHI|INT)=(\S*)\s*(\S*)\s*")
_OUTLIER = 10
_NO_ENTRY = re.compile(r"""[\s;,|"]*$|\s*(#+ |%%|//|;+ )[^\t]*$""")
_VALUE = re.compile(r"(?i)^([-+−(]?\d|(positive?|negative?|nan|-?inf(inity)?|n/a|#\S+)$)")
_DECIMAL_COMMA = re.compile(r"^[^,]*[\s,][-+−]?\d,\d+$")
_POLARITY_IN_NAME = re.compile(r"(?<![a-z])(pos|neg)(?:itive?|ative?)?(?![a-z])")
_XML_ATTRIBUTE = re.compile(r'\b(form|polarity|pos)="([^"]*)"')
_NOUN = re.compile(r"\b(N|PROPN|FM|XY|SUB)", re.IGNORECASE)
_VERB = re.compile(r"\b(V|AUX)", re.IGNORECASE)
_ANY_TAG = "", "*", "-", "_", "any", "anypos"
_VADER_SCALE = 4


class Entry(Struct, array_like=True, frozen=True, gc=False):
    """`positive` and `negative` are the shares of the posts with this term that have that label."""

    term: str
    score: float
    kind: Kind = "any"
    positive: float | None = None
    negative: float | None = None


def _raise(reject: Reject) -> None:
    raise StimmungError(str(reject))


def read_lexicon(source: str | Path, on_reject: Callable[[Reject], None] = _raise) -> list[Entry]:
    """The polar entries of a file, folder or zip. Scores beyond ±1 are all scaled down to fit."""
    with ExitStack() as stack:
        try:
            files = files_at(source)
            if Path(source).is_file() and zipfile.is_zipfile(source):
                archive = stack.enter_context(zipfile.ZipFile(source))
                if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    raise StimmungError("a lexicon is a text file; save the workbook as CSV")
                files = files_in(archive, files[0])
            records = chain.from_iterable(map(_read_file, files))
            found = list(islice(records, MAX_ENTRIES + 1))
        except OSError as error:
            raise StimmungError(f"{source}: {error.strerror or error}") from None
        except (StimmungError, *DAMAGED_ZIP) as error:
            raise StimmungError(f"{source}: {error}") from None
    if len(found) > MAX_ENTRIES:
        raise StimmungError(f"{source}: a lexicon may have {MAX_ENTRIES:,} entries at most")
    entries = [one for one in found if isinstance(one, Entry)]
    rejects = [one for one in found if isinstance(one, Reject)]
    if not any(entry.score for entry in entries) or len(rejects) > len(entries):
        first = f" (line {rejects[0].line}: {rejects[0].cause})" if rejects else ""
        raise StimmungError(f"{source}: not a lexicon of terms with scores or polarities{first}")
    scale = _scale(entries, source)
    for reject in rejects:
        on_reject(reject)
    return [replace(entry, score=entry.score / scale) for entry in entries if entry.score]


def _scale(entries: Sequence[Entry], source: str | Path) -> float:
    """What brings the scores within ±1. Refuses scores that cannot be meant as polarities."""
    largest, *rest = nlargest(2, entries, key=lambda entry: abs(entry.score))
    lowest, scale = min(entry.score for entry in entries), max(1, abs(largest.score))
    if rest and scale > _OUTLIER * max(1, abs(rest[0].score)):
        raise StimmungError(
            f"{source}: {excerpt(largest.term)} has the score {largest.score:g}, far beyond all "
            "others; is it a title or a total?"
        )
    if lowest == 0 or (lowest > 0 and scale > 1):
        raise StimmungError(
            f"{source}: the scores run from {lowest:g} to {largest.score:g}; shift them so that "
            "negative terms are below 0, or write positive and negative"
        )
    return scale


def _read_file(file: File) -> Iterator[Entry | Reject]:
    every = numbered_lines(with_plain_newlines(file.texts()))
    lines = (
        line for line in every if not _NO_ENTRY.match(line.text) or (line.fault and not line.text)
    )
    head = list(islice(lines, _HEAD_LINES))
    # Where none fits, the commonest separator gives the clearest message.
    usual = sorted(_SEPARATORS, key=lambda one: -sum(one in line.text for line in head))
    layout = max((_Layout(one, head) for one in usual), key=lambda layout: layout.fit)
    named = set(_POLARITY_IN_NAME.findall(PurePath(file.name).name.lower()))
    if not layout.fit and len(named) == 1:
        layout = _Layout("\t", head, polarity=named.pop())
    for line in chain(head, lines):
        try:
            if line.number >= layout.first_line:
                yield from layout.entries(line)
        except InvalidRecordError as error:
            if not line.text.lstrip().startswith(("#", "<")):
                yield Reject(file.name, line.number, str(error))


class _Layout:
    """How a file reads with one separator. With `polarity`, it is a bare list of such words."""

    def __init__(self, separator: str, head: Sequence[Line], polarity: str = "") -> None:
        self._separator = separator
        self._polarity = polarity
        self._places: dict[str, int] = {}
        self.first_line = self._width = 0
        # Almost any line can be cut at its spaces, so that counts for less.
        weight, self.fit = 0.5 if separator == " " else 1, 0.0
        for line in head:
            cells = self._cells(line.text)
            if not self.fit and (places := _header(cells)):
                self._places, self._width, self.first_line = places, len(cells), line.number + 1
                continue
            with suppress(InvalidRecordError):
                self.entries(line)
                self.fit += weight
            # What stands above the first value, sound or not, is a title or a header.
            if not self.first_line and (self.fit or any(map(_VALUE.search, cells[1:]))):
                self.first_line = line.number

    def entries(self, line: Line) -> list[Entry]:
        if line.fault:
            raise line.fault
        if line.text.lstrip().startswith("<word "):
            word = dict(_XML_ATTRIBUTE.findall(line.text))
            return [_entry(word.get("form", ""), word.get("pos", ""), word.get("polarity", ""))]
        cells = self._cells(line.text)
        if self._polarity and len(cells) == 1:
            return [_entry(cells[0], polarity=self._polarity)]
        has_cut_number = self._separator == "," and _DECIMAL_COMMA.search(line.text)
        if has_cut_number and len(cells) > self._width:
            raise InvalidRecordError("a comma is both separator and decimal mark; use semicolons")
        if self._places:
            named = {name: cells[at] for name, at in self._places.items() if at < len(cells)}
            return [_entry(**{"term": ""} | named)]
        return _by_shape(cells, self._separator == " ")

    def _cells(self, text: str) -> list[str]:
        cells = text.split(self._separator)
        # A lone quotation mark is a term, and opens no cell.
        if '"' in text:
            with suppress(csv.Error):
                cells = next(csv.reader([text], delimiter=self._separator, strict=True))
        cells = [unguarded(cell.strip()) for cell in cells if cell or self._separator != " "]
        while cells and not cells[-1]:
            cells.pop()
        return cells


def _header(cells: Sequence[str]) -> dict[str, int] | None:
    names = list(map(plain, cells))
    places = {
        field: names.index(found[0])
        for field, usual in _NAMES.items()
        if (found := [name for name in usual if name in names])
    }
    return places if "term" in places and places.keys() & {"score", "polarity", "weight"} else None


def _by_shape(cells: Sequence[str], may_split_terms: bool) -> list[Entry]:
    if "=" in (text := " ".join(cells)) and (zurich := _ZURICH.fullmatch(text)):
        term, role, strength, tag = zurich.groups()
        is_polar = role in ("POS", "NEG") and not term.startswith("%%")
        return [_entry(term.replace("_", " "), tag, strength, role)] if is_polar else []
    match cells:
        case [head, score, *forms] if re.fullmatch(r".+\|[A-Z]+", head) and _is_number(score):
            lemma, _, tag = head.rpartition("|")  # SentiWS
            terms = [lemma, *filter(None, ",".join(forms).split(","))]
            return [_entry(term, tag, score) for term in terms]
        case [term, mean, _, ratings, *_] if ratings.startswith("["):  # VADER
            return [_entry(term, score=str(_number(mean) / _VADER_SCALE))]
        case [term, _, tag, polarity, shares, *_] if _is_polarity(polarity) and "/" in shares:
            return [_entry(term, tag, polarity=polarity)]  # GermanPolarityClues of 2012
        case [term, _, tag, "0" | "1" as positive, "0" | "1" as negative, _, _, _, _]:
            return [_entry(term, tag, str(int(positive) - int(negative)))]  # and of 2011
        case [term, tag, polarity, score] if _is_polarity(polarity):
            return [_entry(term, tag, score, polarity)]
        case [term, polarity, score] if _is_polarity(polarity):
            return [_entry(term, score=score, polarity=polarity)]
        case [term, score, polarity] if _is_number(score) and _is_polarity(polarity):
            return [_entry(term, score=score, polarity=polarity)]
        case [term, polarity] if _is_polarity(polarity):
            return [_entry(term, polarity=polarity)]
        case [term, score, *_] if _is_number(score):
            return [_entry(term, score=score)]
        case [score, term] if _is_number(score):
            return [_entry(term, score=score)]
        case [term, tag, score] if tag.isupper() or tag in _ANY_TAG:
            return [_entry(term, tag, score)]
        case [*words, score] if may_split_terms and _is_number(score):
            return [_entry(" ".join(words), score=score)]
    raise InvalidRecordError(f"expected a term and its score or polarity, not {excerpt(text)}")


def _entry(
    term: str,
    tag: str = "",
    score: str = "",
    polarity: str = "",
    weight: str = "",
    p_positive: str = "",
    p_negative: str = "",
) -> Entry:
    if not 0 < len(term := term.strip()) <= MAX_TERM_CHARS:
        raise InvalidRecordError(f"a term has from 1 to {MAX_TERM_CHARS} characters")
    if _is_polarity(polarity):
        value = _SIGNS[parse_label(polarity)] * abs(_number(score or weight or "1"))
    else:
        # Beside a polarity in figures, a weight says how sure it is.
        value = _number(score or polarity or weight)
        value = -abs(value) if polarity.startswith(("-", "−")) else value
    shares = [_number(p_positive), _number(p_negative)] if p_positive or p_negative else []
    if shares and not (min(shares) >= 0 and sum(shares) <= 1.001):
        raise InvalidRecordError("p_positive and p_negative are shares that add up to 1 at most")
    kind: Kind = "verb" if _VERB.search(tag) else "noun" if _NOUN.search(tag) else "other"
    return Entry(term, value, "any" if tag.lower() in _ANY_TAG else kind, *shares)


def _is_polarity(cell: str) -> bool:
    return is_label(cell) and not is_mixed(cell)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _number(cell: str) -> float:
    if not _is_number(cell):
        raise InvalidRecordError(f"the score {excerpt(cell)} is not a number")
    return float(cell.replace(",", ".").replace("−", "-"))
