"""A trained `fast` model: it needs only NumPy, so it loads in a fraction of a second."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from stimmung.models.arrays import Floats, scaled
from stimmung.models.base import Arrays
from stimmung.models.evidence import Evidence
from stimmung.models.fast import features
from stimmung.models.hashing import word_hashes
from stimmung.models.strings import StringTable
from stimmung.models.text.language import Language
from stimmung.models.token_model import TokenModel
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.messages import LABELS


@dataclass(eq=False)
class FastModel(TokenModel):
    """Each array has a column for each of `LABELS`."""

    method = "fast"
    is_quick = True

    hashed: Floats
    hits: Floats
    bias: Floats

    def __post_init__(self) -> None:
        rows = (1 << features.BITS, features.HIT_COLUMNS, 1)
        for array, count in zip(self._arrays().values(), rows, strict=True):
            if array.shape != (count, len(LABELS)) or array.dtype.kind != "f":
                raise ValueError("the weights have the wrong shape")

    def _weigh(self, batch: TokenBatch) -> Evidence:
        rows = batch.look_up(self._table)
        context = features.context(batch, rows[:, -1].astype(np.uint64))
        by_token = scaled(rows[:, :-1], context.scale)
        by_token += scaled(self.hashed.take(context.pair_buckets, axis=0), context.pair_scale)
        hits = context.hits
        np.add.at(by_token, hits.rows, scaled(self.hits[hits.buckets], hits.values))
        return Evidence(batch, batch.totals(by_token) + self.bias, by_token)

    @classmethod
    def _load(cls, folder: Path, language: Language, arrays: Arrays) -> Self:
        return cls(language, arrays["hashed"], arrays["hits"], arrays["bias"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_table"}

    def _arrays(self) -> Arrays:
        return {"hashed": self.hashed, "hits": self.hits, "bias": self.bias}

    @cached_property
    def _table(self) -> StringTable:
        return StringTable(self._token_rows)

    def _token_rows(self, tokens: list[str]) -> Floats:
        """The summed weights of each token's own features, and its hash."""
        weights = features.token_cells(tokens).times(self.hashed, len(tokens))
        return np.column_stack([weights, word_hashes([token.lower() for token in tokens])])
