"""Cuts a text into links, mentions, hashtags, words, numbers and runs of symbols.

Space next to punctuation never changes the cut: some corpora were published with it, and a model
must not tell them apart by that. Hence the many `\\s*`.
"""

import html
import re
import unicodedata
from html.entities import html5

_PATH = r"(?:[\w./?=&%#~+:@;-]*[\w/])?"
_LINK = rf"""
    (?: https?://t\.co/\w*
      | [Hh]ttps?://{_PATH}
      | [Hh]ttps?\s*+: (?:\s*+/){{0,2}}
        (?: \s*+[\w-]+ (?:\s*+\.\s*+\w[\w-]*)* (?:\s*+/\s*+\w+)* )?
      | www (?:\s*+\.\s*+\w[\w-]*){{2}} (?:/{_PATH})?
    )"""
_MENTION = r"@\s*+\w+ (?:\s*+\.\s*+(?:bsky|social|com|org|net|de)\b)*"
_WORD = r"[^\W\d_][^\W_]*+ (?:\s*+['’‘´`]\s*+(?i:s|t|m|d|re|ve|ll)\b)?"
_NUMBER = r"\d[^\W_]*+ (?:\s*+[.,:]\s*+\d[^\W_]*+)*"
_LETTER_FACE = r"(?: [oO]\s*+[._]\s*+[oO] | T\s*+_\s*+T )\b"

# The bracket of "Hotline: (0800)" is closed later, so it is not the mouth of an emoticon.
_ASIDE = r"\s*+\w (?:[^():;]|:(?=\s*+[\d/])){0,200}+ \)"
_SYMBOL = rf"""
    (?: [:;=] (?:\s*+['’-])? \s*+ (?:D+|[PpOoS]) (?!\w|\s*+-\s*+[A-Z])
      | < (?:\s*+/)? \s*+ 3+ (?!\w|\s*+%|\s*+[.,]\s*+\d)
      | [^\w\s@#(] | _ | \((?!{_ASIDE})
    )"""

LINK = re.compile(_LINK, re.VERBOSE)
_PIECE = re.compile(
    rf"""( {_LINK} (?:\s*+{_LINK})* | {_LETTER_FACE} | {_WORD} | {_SYMBOL} (?:\s*+{_SYMBOL})*+
    | {_MENTION} (?:\s*+{_MENTION})* | \#\s*+\w+ | {_NUMBER} | \S ) \s*+""",
    re.VERBOSE,
)

_ENTITY = re.compile(r"&\s*+(\#\s*+[xX]?[0-9a-fA-F]{1,7}|[A-Za-z]{2,10})\s*+;")
_SPACED_UMLAUT = re.compile(r"(?<=\w) &(?:amp;)? ([aouAOU]uml|szlig) ; ")
_JSON_ESCAPE = re.compile(r"\\u([0-9a-cA-C][0-9a-fA-F]{3})")
_INVISIBLE = re.compile(
    "[\x00-\x08\x7f\xad\u200b\u200c\u200e\u200f\u202a-\u202e\u2060-\u2069\u2800\u3164\ufeff"
    "\ufe0e\ufe0f\ud800-\udfff]"
)
# NFC takes quadratic time over a pile of combining marks, which only a long text can hold.
_SHORT_TEXT = 1_000
_MARK = "[^\\w\\s\x00-\u02ff\u2100-\u2bff\U0001f000-\U0001faff]"
_PILED_MARKS = re.compile(f"({_MARK}{{30}}){_MARK}+")


def pieces(text: str) -> list[str]:
    """
    >>> pieces("Plan (https://example.org/a). Geht ' s? : - )")
    ['Plan', '(', 'https://example.org/a', ').', "Geht ' s", '? : - )']
    """
    if "&" in text:
        text = _SPACED_UMLAUT.sub(r"&\1;", text)
        # Twice, for text that was escaped by a web page and then again by a platform.
        text = _ENTITY.sub(_unescape, _ENTITY.sub(_unescape, text))
    if "\\u" in text:
        text = _JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    if not text.isascii():
        text = _INVISIBLE.sub("", text)
        if len(text) > _SHORT_TEXT:
            text = _PILED_MARKS.sub(r"\1", text)
        text = unicodedata.normalize("NFC", text)
    return _PIECE.findall(text)


def is_blank(text: str) -> bool:
    return not text[:1].isalnum() and not _INVISIBLE.sub("", text).replace("\u200d", "").strip()


def _unescape(entity: re.Match[str]) -> str:
    name = "".join(entity[1].split())
    # Only whole, known names: html.unescape alone would read "& nothing;" as "¬hing;".
    return html.unescape(f"&{name};") if name[0] == "#" or f"{name};" in html5 else entity[0]
