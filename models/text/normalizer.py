"""Turns a post into tokens, after Sidarenka et al. (2013). Letter case is kept."""

import re
import unicodedata
from itertools import chain
from typing import Final

from stimmung.models.memo import Memo
from stimmung.models.text.pieces import LINK, pieces
from stimmung.models.text.symbols import is_emoticon, symbol_tokens
from stimmung.models.text.vocabulary import Vocabulary

# Part of every fingerprint: raise it when the same text would get other tokens or hits.
RULES_VERSION: Final = 1

USER: Final = "%User"
URL: Final = "%Link"
NUMBER: Final = "%Number"
HASHTAG: Final = "#"

_MAX_WORD_CHARS = 64
_APOSTROPHE = re.compile(r"\s*['’‘´`]\s*")
_HASHTAG_PART = re.compile(r"[A-ZÄÖÜ]+(?![^\W\d_A-ZÄÖÜ])|[^\W\d_][^\W\d_A-ZÄÖÜ]*|\d+")
# Most words need no repair, and these two tell so quickly.
_PLAIN_WORD = re.compile(f"[A-Za-zÄÖÜäöü]{{1,{_MAX_WORD_CHARS}}}")
_SUSPECT = re.compile(r"(.)\1\1|[aou]e|^x+d|^a?h+a+h")
_LAUGHTER = re.compile(r"a?(?:h+a+){3,}h*", re.IGNORECASE)


class Normalizer:
    """
    >>> vocabulary = Vocabulary({"ganz": 9, "schön": 10}, {"nix": "nichts"}, has_umlauts=True)
    >>> Normalizer(vocabulary).tokens("RT @a: Gaaanz schoen, nix für @b @c!!! #ganzschön")
    ['Ganz', 'schön', ',', 'nichts', 'für', '%User', '!', '#', 'ganz', 'schön']
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._tokens_of = Memo(self._read_piece)

    def tokens(self, text: str) -> list[str]:
        tokens = list(chain.from_iterable(map(self._tokens_of.__getitem__, pieces(text))))
        start = _address_length(tokens)
        return (tokens[start:] or [USER]) if start else tokens

    def _read_piece(self, piece: str) -> tuple[str, ...]:
        if _PLAIN_WORD.fullmatch(piece) and not _SUSPECT.search(piece.lower()):
            return tuple(self._spelled_out(piece))
        first = piece[0]
        if first == "@" and len(piece) > 1:
            return (USER,)
        if first == "#" and len(piece) > 1:
            return (HASHTAG, *self._read_hashtag(piece[1 : _MAX_WORD_CHARS + 1]))
        if first.isdecimal():
            return (NUMBER,)
        if LINK.match(piece):
            return (URL,)
        if not first.isalnum() or is_emoticon("".join(piece.split())):
            return tuple(symbol_tokens(piece))
        return tuple(self._read_word(piece))

    def _read_hashtag(self, tag: str) -> list[str]:
        tokens = []
        for part in _HASHTAG_PART.findall(tag):
            for word in [NUMBER] if part.isdecimal() else self._read_word(part):
                tokens += self.vocabulary.split(word)
        return tokens

    def _read_word(self, piece: str) -> list[str]:
        if _LAUGHTER.fullmatch(piece[:_MAX_WORD_CHARS]):
            return ["hahaha"]
        word, *clitic = _APOSTROPHE.split(piece)
        # NFKC reads the bold and fancy alphabets that people paste into posts.
        word = unicodedata.normalize("NFKC", word[:_MAX_WORD_CHARS])
        word = word.replace("ß", "ss").replace("ẞ", "SS")
        word = self.vocabulary.repair(word[:_MAX_WORD_CHARS])
        if not clitic:
            return self._spelled_out(word)
        ending = f"'{clitic[0].lower()}"
        if (word + ending).lower() in self.vocabulary.slang:
            return self._spelled_out(word + ending)
        return [*self._spelled_out(word), *self._spelled_out(ending)]

    def _spelled_out(self, word: str) -> list[str]:
        return self.vocabulary.slang.get(word.lower(), word).split()


def _address_length(tokens: list[str]) -> int:
    """How many tokens open the post with "RT @name:" or with the people it answers."""
    length = 0
    for index, token in enumerate(tokens):
        if token == USER or (token == ":" and index == length > 0):
            length = index + 1
        elif token != "RT":
            break
    return length
