"""A batch of documents as one flat run of tokens, which is the shape that NumPy is fast on."""

import threading
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from stimmung.models.arrays import Floats, sum_by
from stimmung.schemas.documents import Document


class TokenBatch:
    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.tokens = list(chain.from_iterable([document.tokens for document in documents]))
        self.lengths = np.array([len(document.tokens) for document in documents], dtype=np.int64)
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.owners = np.repeat(np.arange(len(documents)), self.lengths)

    def totals(self, by_token: Floats) -> Floats:
        """Add up rows that belong to tokens into a row for each document."""
        return sum_by(self.owners, by_token, len(self.documents))


class TokenTable:
    """Remembers a row of numbers for each token, and computes those of new tokens together."""

    def __init__(self, compute: Callable[[list[str]], Floats], size: int = 200_000) -> None:
        self._compute = compute
        self._size = size
        self._index: dict[str, int] = {}
        self._rows: Floats = compute([])
        self._lock = threading.Lock()

    def rows(self, tokens: Sequence[str]) -> Floats:
        with self._lock:
            if len(self._index) > self._size:
                self._index.clear()
            if new := list(set(tokens).difference(self._index)):
                self._add(new)
            places = np.fromiter(map(self._index.__getitem__, tokens), np.int64, len(tokens))
            return self._rows[places]

    def _add(self, tokens: list[str]) -> None:
        start, stop = len(self._index), len(self._index) + len(tokens)
        if stop > len(self._rows):
            self._rows = np.resize(self._rows.astype(np.float64), (2 * stop, self._rows.shape[1]))
        self._rows[start:stop] = self._compute(tokens)
        self._index.update(zip(tokens, range(start, stop), strict=True))
