"""Turns gold labels into what a challenger learns.

Corrections alone teach that the model is always wrong. So each comes with companions: the posts
before it in the feed that nobody has corrected, with the labels that they were served. No post
accompanies two, so where every mistake is corrected, the lessons are the feed itself.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from stimmung.models.base import Model
from stimmung.models.evidence import Evidence
from stimmung.schemas.messages import Label
from stimmung.streams.learner.records import (
    COMPANIONS,
    GOLD,
    POSTS,
    Gold,
    Golds,
    Remembered,
    golds_of,
    latest_key,
    text_digest,
)
from stimmung.streams.stores.base import STATE, Transaction

_COMPANIONS = 3
_FARTHEST = 20

# Where to find a gold label: its number, and its post's id.
Place = tuple[int, str]


class Labelled(NamedTuple):
    id: str
    gold: Gold


class Lesson(NamedTuple):
    """A companion has its correction's `gold`."""

    text: str
    label: Label
    gold: Gold
    is_companion: bool = False


def kept_labels(transaction: Transaction, lang: str) -> list[Labelled]:
    """All of a language's gold labels, in the order of learning."""
    kept = (
        Labelled(post_id, gold)
        for post_id, golds in transaction.items(GOLD, Golds)
        for gold in golds.values()
        if gold.lang == lang and gold.label
    )
    return sorted(kept, key=lambda one: one.gold.number)


def look_up(transaction: Transaction, places: Sequence[Place], lang: str) -> list[Labelled]:
    """Without the labels that have been replaced since, or whose posts were deleted."""
    transaction.prefetch(GOLD, (post_id for _, post_id in places))
    return [
        Labelled(post_id, gold)
        for number, post_id in places
        for gold in golds_of(transaction, post_id).values()
        if (gold.number, gold.lang) == (number, lang) and gold.text
    ]


def evidence_on(lessons: Sequence[Lesson], base: Model) -> Evidence:
    return base.evidence_on(lesson.text for lesson in lessons)


def lessons_of(transaction: Transaction, labelled: Sequence[Labelled]) -> list[Lesson]:
    """Deleted posts are left out, and so are companions that have got a label of their own."""
    companions = [post_id for _, gold in labelled for post_id in gold.companions]
    for table in COMPANIONS, GOLD:
        transaction.prefetch(table, companions)
    lessons = []
    for _, gold in labelled:
        if not (gold.text and gold.label):
            continue
        lessons.append(Lesson(gold.text, gold.label, gold))
        for post_id in gold.companions:
            post = transaction.get(COMPANIONS, post_id, Remembered)
            if post and post.text and post.label and not _has_label(transaction, post_id):
                lessons.append(Lesson(post.text, post.label, gold, is_companion=True))
    return lessons


def find_companions(transaction: Transaction, post_id: str, gold: Gold) -> None:
    """They are copied, because gold labels are kept for longer than posts."""
    corrected = transaction.get(POSTS, post_id, Remembered)
    start = corrected.follows if corrected else transaction.get(STATE, latest_key(gold.lang), str)
    uncorrected = (
        (other, Remembered(post.text, label=post.label))
        for other, post in islice(_posts_back_from(transaction, start), _FARTHEST)
        if post.text
        and post.lang == gold.lang
        and not (_has_label(transaction, other) or transaction.get_bytes(COMPANIONS, other))
    )
    for other, post in islice(uncorrected, _COMPANIONS):
        transaction.put(COMPANIONS, other, post)
        gold.companions.append(other)
    if gold.companions:
        golds = golds_of(transaction, post_id) | {text_digest(gold.text): gold}
        transaction.put(GOLD, post_id, golds)


def _posts_back_from(
    transaction: Transaction, post_id: str | None
) -> Iterator[tuple[str, Remembered]]:
    while post_id and (post := transaction.get(POSTS, post_id, Remembered)):
        yield post_id, post
        post_id = post.follows


def _has_label(transaction: Transaction, post_id: str) -> bool:
    return any(gold.label for gold in golds_of(transaction, post_id).values())
