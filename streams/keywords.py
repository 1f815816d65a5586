"""Finds keywords in posts, whatever their letter case, and never inside a word or a link."""

import re
import unicodedata
from collections.abc import Iterable

# Bluesky shows links without their scheme.
_LINK = re.compile(r"\b(?:https?://|www\.)\S+|(?<![\w.-])[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}/\S*")


def any_of(phrases: Iterable[str]) -> re.Pattern[str]:
    """To be searched for in `folded` text."""
    return re.compile("|".join(map(_pattern, phrases)))


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", _LINK.sub(" ", text.casefold()).replace("’", "'"))


def _pattern(phrase: str) -> str:
    r"""Whole words, with any space between them. An emoji needs no space around it.

    >>> _pattern("Deutsche  Bahn"), _pattern("🚆")
    ('(?<!\\w)deutsche\\s+bahn(?!\\w)', '🚆')
    """
    words = phrase.casefold().replace("’", "'").replace("\ufe0f", "")
    words = unicodedata.normalize("NFC", words).strip()
    before = r"(?<!\w)" if re.match(r"[\w#@]", words) else ""
    after = r"(?!\w)" if re.match(r"\w", words[-1:]) else ""
    return before + r"\s+".join(map(re.escape, words.split())) + after
