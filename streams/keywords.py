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
    # Searching the whole text for links costs four times as much.
    words = caseless(text).split()
    return " ".join([_LINK.sub(" ", one) if "/" in one or "www." in one else one for one in words])


def caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold().replace("’", "'"))


def longest_word(phrase: str) -> str:
    """A `caseless` text without it lacks the phrase too, which is far quicker to find out."""
    return max(_words(phrase).split(), key=len)


def _words(phrase: str) -> str:
    return caseless(phrase.replace("\ufe0f", "")).strip()


def _pattern(phrase: str) -> str:
    r"""Whole words, with any space between them. An emoji needs no space around it.

    >>> _pattern("Deutsche  Bahn"), _pattern("🚆")
    ('(?<!\\w)deutsche\\s+bahn(?!\\w)', '🚆')
    """
    words = _words(phrase)
    before = r"(?<!\w)" if re.match(r"[\w#@]", words) else ""
    after = r"(?!\w)" if re.match(r"\w", words[-1:]) else ""
    return before + r"\s+".join(map(re.escape, words.split())) + after
