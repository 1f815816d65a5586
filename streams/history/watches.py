"""Watches: named sets of keywords."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Final

from msgspec import Struct

from stimmung.streams.keywords import any_of, folded
from stimmung.streams.stores.base import STATE, Transaction

MAX_WATCHES: Final = 20
# The id under which all posts are counted.
EVERYTHING: Final = "all"

_pattern = lru_cache(4 * MAX_WATCHES)(any_of)


class Watch(Struct):
    """Other keywords make another `id`, so that the counts of the former ones are left behind."""

    id: str
    name: str
    keywords: tuple[str, ...]
    # The post time before which its counts are incomplete, if there is one.
    counted_from: int | None = None


def read_watches(transaction: Transaction) -> list[Watch]:
    return transaction.get(STATE, "watches", list[Watch]) or []


def save_watches(transaction: Transaction, watches: Sequence[Watch]) -> None:
    transaction.put(STATE, "watches", watches)


class Matcher:
    """
    >>> Matcher([Watch("1", "Rail", ("Bahn", "ICE"))])("Die #bahn ist da")
    ['1']
    """

    def __init__(self, watches: Sequence[Watch]) -> None:
        self._searches = [(watch.id, _pattern(watch.keywords).search) for watch in watches]

    def __call__(self, text: str) -> list[str]:
        """The ids of the watches that a text belongs to."""
        if not self._searches:
            return []
        text = folded(text)
        return [watch_id for watch_id, search in self._searches if search(text)]
