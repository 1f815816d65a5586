"""A model's verdict on a batch, kept token by token so that it can name the deciding words."""

from dataclasses import dataclass

import numpy as np

from stimmung.models.arrays import Floats
from stimmung.models.memo import Memo
from stimmung.models.text.symbols import is_emoji, is_emoticon
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.messages import LABELS, Label, Term

_MAX_TERMS = 5
_LEAST_PULL = 0.1
_LEAST_SHARE_OF_STRONGEST = 0.3
_is_term = Memo(lambda token: token[0].isalpha() or is_emoji(token) or is_emoticon(token))


@dataclass(frozen=True)
class Evidence:
    """`logits` has a row for each document and `by_token` the part of it due to each token.

    Columns follow `LABELS`.
    """

    batch: TokenBatch
    logits: Floats
    by_token: Floats

    def probabilities(self) -> Floats:
        odds: Floats = np.exp(self.logits - self.logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def labels(self) -> list[Label]:
        return [LABELS[index] for index in self.logits.argmax(axis=1).tolist()]

    def terms(self) -> list[list[Term]]:
        """Each document's strongest words, weighted in log-odds of positive against negative."""
        batch = self.batch
        pulls = self.by_token[:, 2] - self.by_token[:, 0]
        strengths = np.abs(pulls)
        strongest = np.zeros(len(batch.documents))
        np.maximum.at(strongest, batch.owners, strengths)
        least = np.maximum(_LEAST_SHARE_OF_STRONGEST * strongest, _LEAST_PULL)
        chosen = np.flatnonzero(strengths >= least[batch.owners])
        chosen = chosen[np.argsort(-strengths[chosen], kind="stable")]

        found: list[dict[str, float]] = [{} for _ in batch.documents]
        columns = chosen.tolist(), batch.owners[chosen].tolist(), pulls[chosen].round(3).tolist()
        for index, owner, pull in zip(*columns, strict=True):
            token, weights = batch.tokens[index], found[owner]
            if token in weights:
                weights[token] = round(weights[token] + pull, 3)
            elif len(weights) < _MAX_TERMS and _is_term[token]:
                weights[token] = pull
        return [list(map(Term, weights, weights.values())) for weights in found]
