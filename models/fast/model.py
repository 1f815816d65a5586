"""A trained `fast` model: it needs only NumPy, so it loads in a fraction of a second."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import numpy as np

from stimmung.models.arrays import Floats, scaled, unpack
from stimmung.models.evidence import Evidence
from stimmung.models.fast import features
from stimmung.models.hashing import word_hashes
from stimmung.models.online.adaptation import Adaptation
from stimmung.models.strings import StringTable
from stimmung.models.text.language import Language
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.messages import LABELS

_FILE = "weights.npz"
_LEARNED = "adaptations"


@dataclass(eq=False)
class FastModel:
    """Each array has a column for each of `LABELS`. An exported version has `adaptations` too."""

    method = "fast"

    language: Language
    hashed: Floats
    hits: Floats
    bias: Floats
    adaptations: tuple[Adaptation, ...] = ()

    def __post_init__(self) -> None:
        rows = (1 << features.BITS, features.HIT_COLUMNS, 1)
        for array, count in zip(self._weights().values(), rows, strict=True):
            if array.shape != (count, len(LABELS)) or array.dtype.kind != "f":
                raise ValueError("the weights have the wrong shape")

    @cached_property
    def name(self) -> str:
        """Changes with the data, so that nothing learned on one model is used on another."""
        digest = blake2b(self.language.digest.encode(), digest_size=4)
        for array in self._weights().values():
            digest.update(array.tobytes())
        for adaptation in self.adaptations:
            digest.update(adaptation.weights.tobytes())
        return f"{self.method}-{self.language.code}-{digest.hexdigest()}"

    def predict(self, batch: TokenBatch) -> Evidence:
        rows = batch.look_up(self._table)
        context = features.context(batch, rows[:, -1].astype(np.uint64))
        by_token = scaled(rows[:, :-1], context.scale)
        by_token += scaled(self.hashed.take(context.pair_buckets, axis=0), context.pair_scale)
        hits = context.hits
        np.add.at(by_token, hits.rows, scaled(self.hits[hits.buckets], hits.values))
        evidence = Evidence(batch, batch.totals(by_token) + self.bias, by_token)
        for adaptation in self.adaptations:
            evidence = adaptation.apply(evidence)
        return evidence

    def save(self, folder: Path) -> None:
        self.language.save(folder)
        learned = {_LEARNED: np.array([one.weights for one in self.adaptations])}
        arrays = self._weights() | (learned if self.adaptations else {})
        np.savez_compressed(folder / _FILE, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = unpack((folder / _FILE).read_bytes())
        weights = arrays["hashed"], arrays["hits"], arrays["bias"]
        return cls(
            Language.load(folder), *weights, tuple(map(Adaptation, arrays.get(_LEARNED, ())))
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_table"}

    def _weights(self) -> dict[str, Floats]:
        return {"hashed": self.hashed, "hits": self.hits, "bias": self.bias}

    @cached_property
    def _table(self) -> StringTable:
        return StringTable(self._token_rows)

    def _token_rows(self, tokens: list[str]) -> Floats:
        """The summed weights of each token's own features, and its hash."""
        weights = features.token_cells(tokens).times(self.hashed, len(tokens))
        return np.column_stack([weights, word_hashes([token.lower() for token in tokens])])
