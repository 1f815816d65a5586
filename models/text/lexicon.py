"""Scores the polar words of a post, with negation, intensifiers and contrast."""

from collections.abc import Sequence
from itertools import compress, count
from math import sqrt
from typing import NamedTuple

from msgspec import Struct

from stimmung.models.memo import Memo
from stimmung.models.text.normalizer import HASHTAG
from stimmung.models.text.symbols import emoticon_polarity, is_emoji
from stimmung.schemas.documents import Hit

_NEGATION_REACH = 4
# "Not good" is nearly as bad as "bad", but "not bad" is faint praise.
_NEGATED_POSITIVE = -0.8
_NEGATED_NEGATIVE = -0.3
_BEFORE_CONTRAST = 0.5
_AFTER_CONTRAST = 1.5
_SHORTEST_COMPOUND_HEAD = 5
_COMPOUND_DISCOUNT = 0.7

_SENTENCE_ENDS = frozenset((".", "!", "?", "?!"))
_CLAUSE_ENDS = _SENTENCE_ENDS | {",", ";", ":", "...", "(", ")", "|"}


class Lexicon(Struct, kw_only=True):
    """Lower-case word forms and what they do. Polarities run from -1 to 1."""

    polarity: dict[str, float]
    negators: list[str] = []
    # A negator and the next word, which together do not negate ("not only"), with their polarity.
    idioms: dict[str, float] = {}
    intensifiers: dict[str, float] = {}
    contrasts: list[str] = []
    conjunctions: list[str] = []
    # Given only for a language whose negators also reach back: to these ("gefällt mir nicht"),
    # and from the end of a clause to praise ("gut ist das nicht").
    verbs: list[str] = []
    # An unknown word that ends in one of these takes its polarity ("Bahnchaos").
    compound_heads: list[str] = []


class _Role(NamedTuple):
    polarity: float
    intensity: float | None
    is_symbol: bool
    is_verb: bool
    negates: bool
    contrasts: bool
    ends_clause: bool


class LexiconScorer:
    """
    >>> scorer = LexiconScorer(Lexicon(polarity={"good": 1.0}, negators=["not"]))
    >>> scorer.hits(["not", "good", ":("])
    [Hit(position=1, score=-0.8, negator=0), Hit(position=2, score=-1.0, negator=None)]
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self._verbs = frozenset(lexicon.verbs)
        self._compound_heads = frozenset(lexicon.compound_heads)
        self._function_words = frozenset(
            (*lexicon.negators, *lexicon.intensifiers, *lexicon.contrasts, *lexicon.conjunctions)
        )
        self._roles = Memo(self._role)

    def hits(self, tokens: Sequence[str]) -> list[Hit]:
        roles = list(map(self._roles.__getitem__, tokens))
        hits: list[Hit] = []
        sentence_start = clause_start = 0  # Both count hits.
        negator: int | None = None
        emphasis = 1.0
        for position in compress(count(), roles):
            role = roles[position]
            assert role is not None
            if role.is_symbol:
                hits.append(Hit(position, role.polarity))
            elif role.negates:
                idiom = self.lexicon.idioms.get(" ".join(tokens[position : position + 2]).lower())
                if idiom is None:
                    negator = position
                    if self._verbs:
                        recent = max(clause_start, len(hits) - _NEGATION_REACH)
                        self._negate_backwards(hits[recent:], position, roles)
                elif idiom:
                    hits.append(Hit(position + 1, idiom * emphasis))
            elif role.polarity and not _only_intensifies(position, roles):
                hit = Hit(position, role.polarity * emphasis * _intensity(position, roles))
                if negator is not None and _reaches(negator, hit, tokens):
                    _negate(hit, negator)
                hits.append(hit)

            if role.contrasts:
                for hit in hits[sentence_start:]:
                    hit.score *= _BEFORE_CONTRAST
                sentence_start, emphasis = len(hits), _AFTER_CONTRAST
            elif tokens[position] in _SENTENCE_ENDS:
                sentence_start, emphasis = len(hits), 1.0
            if role.ends_clause:
                clause_start, negator = len(hits), None
        return hits

    def _negate_backwards(
        self, clause: Sequence[Hit], negator: int, roles: Sequence[_Role | None]
    ) -> None:
        following = roles[negator + 1 : negator + 2]
        closes_clause = not following or bool(following[0] and following[0].ends_clause)
        for hit in clause:
            role = roles[hit.position]
            reached = role and (role.is_verb or (closes_clause and hit.score > 0))
            if reached and 0 < negator - hit.position <= _NEGATION_REACH:
                _negate(hit, negator)

    def _role(self, token: str) -> _Role | None:
        lexicon, word = self.lexicon, token.lower()
        plain = word.isalpha() and word[0] != "x" and word not in self._function_words
        if plain and not self._word_polarity(word):
            return None
        symbol = emoticon_polarity(token) or self._emoji_polarity(token)
        contrasts = word in lexicon.contrasts
        role = _Role(
            polarity=symbol or self._word_polarity(word),
            intensity=lexicon.intensifiers.get(word),
            is_symbol=bool(symbol),
            is_verb=word in self._verbs,
            negates=word in lexicon.negators,
            contrasts=contrasts,
            ends_clause=bool(symbol)
            or contrasts
            or word in _CLAUSE_ENDS
            or word in lexicon.conjunctions,
        )
        return role if any(role) else None

    def _emoji_polarity(self, token: str) -> float:
        polarity = self.lexicon.polarity
        return polarity.get(token, polarity.get(token[0], 0.0)) if is_emoji(token) else 0.0

    def _word_polarity(self, word: str) -> float:
        polarity = self.lexicon.polarity
        if word in polarity:
            return polarity[word]
        for start in range(3, len(word) - _SHORTEST_COMPOUND_HEAD + 1):
            if word[start:] in self._compound_heads:
                return _COMPOUND_DISCOUNT * polarity[word[start:]]
        return 0.0


def lexicon_score(hits: Sequence[Hit]) -> float:
    """The sum of a post's hits, squeezed into the range from -1 to 1."""
    total = sum([hit.score for hit in hits])
    return total / sqrt(total * total + 1)


def _negate(hit: Hit, negator: int) -> None:
    if hit.negator is None:
        hit.score *= _NEGATED_POSITIVE if hit.score > 0 else _NEGATED_NEGATIVE
        hit.negator = negator


def _reaches(negator: int, hit: Hit, tokens: Sequence[str]) -> bool:
    if hit.position - negator > _NEGATION_REACH:
        return False
    # A hashtag is a comment of its own ("kommt nicht #fail"), unless it is the negated word itself.
    between = tokens[negator + 1 : hit.position]
    return HASHTAG not in between or (len(between) == 1 and hit.score > 0)


def _only_intensifies(position: int, roles: Sequence[_Role | None]) -> bool:
    """In "furchtbar nett" and "pretty bad", the first word has no polarity of its own."""
    role, following = roles[position], roles[position + 1 : position + 2]
    if not role or role.intensity is None or not following or not following[0]:
        return False
    return bool(following[0].polarity) and not following[0].is_symbol


def _intensity(position: int, roles: Sequence[_Role | None]) -> float:
    intensity = 1.0
    for role in reversed(roles[max(0, position - 2) : position]):
        if not role or role.intensity is None:
            break
        intensity *= role.intensity
    return intensity
