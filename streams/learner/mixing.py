"""Mixes gold labels that come sorted, as in many corpora. In that order they teach a bias."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

from stimmung.schemas.messages import Feedback


def mixed(feedback: Sequence[Feedback]) -> Sequence[Feedback]:
    """Only if labels alternate far less than by chance. An id's labels keep their order."""
    counts = Counter(one.label for one in feedback)
    by_chance = len(feedback) - sum(count**2 for count in counts.values()) / (len(feedback) or 1)
    changes = sum(one.label != following.label for one, following in pairwise(feedback))
    if changes >= by_chance / 4:
        return feedback
    return sorted(feedback, key=lambda one: crc32(one.id.encode()))
