"""Bytes to text, and text to numbered lines of bounded length."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Final

from msgspec import Struct

from stimmung.schemas.decoding import is_unicode
from stimmung.schemas.errors import InvalidRecordError, StimmungError

MAX_LINE_CHARS: Final = 4_000_000
# A line that is too long is passed over, but not for ever.
MAX_PASSED_CHARS: Final = 64_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")


class Line(Struct, gc=False):
    number: int
    text: str
    fault: InvalidRecordError | None = None


def decoded(blocks: Iterable[bytes]) -> Iterator[str]:
    """ASCII says nothing of the encoding, so the first block with other bytes settles it."""
    blocks = iter(blocks)
    for block in blocks:
        if block.isascii():
            yield block.decode()
            continue
        if not block[-1:].isascii():
            block += next(blocks, b"")
        # Bad bytes become surrogates, so that they cost one line and not the rest of the file.
        texts = codecs.iterdecode(chain([block], blocks), _encoding_of(block), "surrogateescape")
        try:
            yield next(texts, "").removeprefix("\ufeff")
            yield from texts
        except UnicodeError:
            raise StimmungError("the UTF-16 text is damaged or cut off") from None


def _encoding_of(block: bytes) -> str:
    from charset_normalizer import from_bytes

    # Shown the whole block, the library takes UTF-8 with one damaged byte for Windows-1252.
    [(commonest, _)] = Counter(sorted(_NOT_ASCII.findall(block))).most_common(1)
    sample = block[:2] if block[:2] in (codecs.BOM_LE, codecs.BOM_BE) else b" " + commonest
    fitting = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=float("inf"))
    return min((match.encoding for match in fitting), key=_ENCODINGS.index, default="utf_8")


def with_plain_newlines(texts: Iterable[str]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(newlines.decode, texts)
    yield newlines.decode("", final=True)


def numbered_lines(texts: Iterable[str]) -> Iterator[Line]:
    """Without their line breaks."""
    number, rest, passed = 1, "", 0
    for text in texts:
        *whole, rest = (rest + text).split("\n")
        for line in whole:
            is_sound = not passed and len(line) <= MAX_LINE_CHARS and is_unicode(line)
            yield (
                Line(number, line.removeprefix("\ufeff"))
                if is_sound
                else _bad(number, line, passed)
            )
            number, passed = number + 1, 0
        if len(rest) > MAX_LINE_CHARS:
            rest, passed = "", passed + len(rest)
        if passed > MAX_PASSED_CHARS:
            raise StimmungError(
                f"line {number} is longer than {MAX_LINE_CHARS:,} characters, and goes on and on"
            )
    if rest or passed:
        yield Line(number, rest) if not passed and is_unicode(rest) else _bad(number, rest, passed)


def _bad(number: int, line: str, passed: int) -> Line:
    if passed or len(line) > MAX_LINE_CHARS:
        cause = f"the line is longer than {MAX_LINE_CHARS:,} characters"
        return Line(number, "", InvalidRecordError(cause))
    cause = "not UTF-8, or not in the encoding of the rest; save the file as UTF-8"
    return Line(number, line, InvalidRecordError(cause))
