"""A cache for per-word work that stays bounded on an endless stream."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_MAX_KEY_CHARS = 80


class Memo(dict[str, T]):
    """`memo[word]` is `compute(word)`. A hit costs just one dict lookup."""

    def __init__(self, compute: Callable[[str], T], size: int = 150_000) -> None:
        self._compute = compute
        self._size = size

    def __missing__(self, key: str) -> T:
        value = self._compute(key)
        if len(key) <= _MAX_KEY_CHARS:
            if len(self) >= self._size:
                self.clear()
            self[key] = value
        return value
