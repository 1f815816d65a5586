"""Tells gold labels that make sense from random, swapped or one-sided ones.

A base model may set its thresholds wrongly for a feed, but it still ranks the feed's positive posts
above its negative ones more often than not. Random labels do not follow that ranking, and swapped
ones run against it. Nothing that was learned takes part, so no label can sway the check.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from stimmung.models.arrays import Floats
from stimmung.schemas.messages import LABELS, Label

Sanity = Literal["sane", "undecided", "random", "swapped", "one-sided"]

_CHANCE = 0.5
# The public corpora's labels agree with the shipped models on 66% to 86% of pairs.
_LEAST_OF_SANE_LABELS = 0.62
_Z_TO_TRUST = 3.0
# A burst of bad labels is checked many times, and must not pass once by luck.
_Z_TO_TRUST_AGAIN = 4.0
_Z_TO_DOUBT = 2.5


class Agreement(NamedTuple):
    """The share of pairs that labels and model put in the same order, and its error by chance."""

    share: float
    error: float

    def sanity(self, *, after_doubt: bool) -> Sanity:
        z = (self.share - _CHANCE) / self.error
        if z >= (_Z_TO_TRUST_AGAIN if after_doubt else _Z_TO_TRUST):
            return "sane"
        if (_LEAST_OF_SANE_LABELS - self.share) / self.error < _Z_TO_DOUBT:
            return "undecided"
        return "swapped" if z <= -_Z_TO_TRUST else "random"


def agreement(labels: Sequence[Label], logits: Floats, groups: Sequence[Hashable]) -> Agreement:
    """Jonckheere's trend test, within groups that are weighted as in van Elteren's.

    >>> logits = np.array([[2, 0, 0], [0, 1, 0], [0, 0, 2]])
    >>> agreement(["negative", "neutral", "positive"], logits, "aaa").share
    1.0
    >>> agreement(["positive", "neutral", "negative"], logits, "aaa").share
    0.0
    """
    ranks = np.array([LABELS.index(label) for label in labels])
    polarity = logits[:, 2] - logits[:, 0]
    members = defaultdict(list)
    for row, group in enumerate(groups):
        members[group].append(row)
    surplus = pairs = variance = 0.0
    for rows in members.values():
        weight = 1 / (len(rows) + 1)
        is_above = np.greater.outer(ranks[rows], ranks[rows])
        surplus += (
            weight * np.sign(np.subtract.outer(polarity[rows], polarity[rows]))[is_above].sum()
        )
        pairs += weight * is_above.sum()
        ties = sum(map(_kendall_variance, Counter(ranks[rows].tolist()).values()))
        variance += weight**2 * (_kendall_variance(len(rows)) - ties)
    if not pairs:
        return Agreement(_CHANCE, float("inf"))
    return Agreement(float((1 + surplus / pairs) / 2), float(variance**0.5 / pairs / 2))


def _kendall_variance(count: int) -> float:
    return count * (count - 1) * (2 * count + 5) / 18
