"""A batch of posts as one flat run of tokens, which is the shape that NumPy is fast on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stimmung.models.arrays import (
    Bools,
    Floats,
    Ints,
    changes,
    lengths_of,
    run_positions,
    split_runs,
    sum_runs,
)
from stimmung.models.strings import StringStore, StringTable, flattened
from stimmung.schemas.documents import Document, Hit


class Hits(NamedTuple):
    """The lexicon's hits, in order: where each is in the batch, and where its negator (or -1)."""

    positions: Ints
    scores: Floats
    negators: Ints


@dataclass(frozen=True)
class TokenBatch:
    """`tokens` are numbers in `store`, and `lengths` says how many belong to each post.

    `hits` is None until the lexicon scorer has run.
    """

    store: StringStore
    tokens: Ints
    lengths: Ints
    hits: Hits | None = None

    @classmethod
    def of(cls, posts: Sequence[Sequence[str]]) -> Self:
        store = StringStore.current()
        return cls(store, store.numbers(flattened(posts)), lengths_of(posts))

    @classmethod
    def from_documents(cls, documents: Sequence[Document]) -> Self:
        """It has hits only if all the documents have."""
        batch = cls.of([document.tokens for document in documents])
        runs = [document.hits for document in documents if document.hits is not None]
        if len(runs) < len(documents):
            return batch
        hits, starts = flattened(runs), np.repeat(batch.starts, lengths_of(runs))
        negators = np.array([-1 if hit.negator is None else hit.negator for hit in hits], np.intp)
        return replace(
            batch,
            hits=Hits(
                starts + np.array([hit.position for hit in hits], np.intp),
                np.array([hit.score for hit in hits], np.float64),
                np.where(negators < 0, -1, starts + negators),
            ),
        )

    def to_documents(self, fingerprint: str) -> list[Document]:
        tokens = split_runs(self.strings(), self.lengths)
        if self.hits is None:
            return [Document(fingerprint, some) for some in tokens]
        positions, scores, negators = self.hits
        owners = self.owners[positions]
        starts = self.starts[owners]
        negated_by = [None if place < 0 else place for place in (negators - starts).tolist()]
        hits = list(map(Hit, (positions - starts).tolist(), scores.tolist(), negated_by))
        runs = split_runs(hits, np.bincount(owners, minlength=len(self)))
        return [Document(fingerprint, *both) for both in zip(tokens, runs, strict=True)]

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owners(self) -> Ints:
        """Each token's post."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def opens_post(self) -> Bools:
        return changes(self.owners)

    def strings(self, positions: Ints | slice = slice(None)) -> list[str]:
        return self.store.strings(self.tokens[positions])

    def look_up(self, table: StringTable, positions: Ints | slice = slice(None)) -> NDArray[Any]:
        return table.rows(self.store, self.tokens[positions])

    def words_by_post(self, positions: Ints) -> Ints:
        """Numbers that are equal just for the same token in the same post."""
        return self.owners[positions] * len(self.store) + self.tokens[positions]

    def keeping(self, kept: Bools) -> Self:
        """With only the tokens that `kept` marks."""
        lengths = np.bincount(self.owners[kept], minlength=len(self))
        return type(self)(self.store, self.tokens[kept], lengths)

    def select(self, posts: Sequence[int]) -> Self:
        """These posts' tokens alone."""
        lengths = self.lengths.take(posts)
        positions = run_positions(self.starts.take(posts), lengths)
        return type(self)(self.store, self.tokens[positions], lengths)

    def totals(self, by_token: NDArray[Any]) -> NDArray[Any]:
        """Add up rows that belong to tokens into a row for each post."""
        return sum_runs(by_token, self.lengths)
