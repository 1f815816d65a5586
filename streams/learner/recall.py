"""Reads the remembered posts back, for a new watch or a dashboard that has just started."""

from collections.abc import Iterator
from typing import Final

from stimmung.streams.learner.records import POSTS, Remembered
from stimmung.streams.stores.base import Store, decode

RECALLED_POSTS: Final = 100_000


def recall(store: Store, count: int = RECALLED_POSTS) -> Iterator[tuple[str, Remembered]]:
    """The latest posts by their ids, newest first, with the tombstones among them."""
    for post_id, raw in store.newest(POSTS, count):
        if post := decode(raw, Remembered):
            yield post_id, post
