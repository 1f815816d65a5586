"""How a model explains itself if it reads nothing but the normalizer's tokens."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from stimmung.models.arrays import Bools
from stimmung.models.base import UNKNOWN, Account, Hideable, Model, Reason, heaviest
from stimmung.models.evidence import Evidence
from stimmung.models.online.adaptation import centred
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.messages import Label, Post


class TokenModel(Model):
    # How many of the commonest words `top_features` tries; None for all.
    tried_words: ClassVar[int | None] = None

    def account(self, post: Post) -> Account:
        evidence = self.evidence_on([post])
        pulls = evidence.by_token[:, 2] - evidence.by_token[:, 0]
        reasons = list(map(Reason, evidence.batch.strings(), pulls.tolist()))
        return Account("Each token's log-odds of positive against negative.", reasons)

    def top_features(self, count: int) -> dict[Label, list[Reason]]:
        """Its features have no names, so these are the known words, each alone in a post."""
        words = sorted(self.language.normalizer.vocabulary.seen_words()[: self.tried_words])
        weights = centred(self._on_tokens([[word] for word in words]).by_token)
        return heaviest(words, weights, count)

    def hideable(self, post: Post) -> Hideable:
        tokens = self.language.normalize([post.text]).strings()
        forms = {token.lower(): token for token in tokens}
        columns = [list(forms).index(token.lower()) for token in tokens]

        def predict(masks: Bools) -> Evidence:
            return self._on_tokens(np.where(masks[:, columns], tokens, UNKNOWN).tolist())

        return Hideable(list(forms.values()), predict)

    @abstractmethod
    def _weigh(self, batch: TokenBatch) -> Evidence: ...

    def _predict(self, batch: TokenBatch, posts: Sequence[Post]) -> Evidence:
        return self._weigh(batch)

    def _on_tokens(self, posts: Sequence[Sequence[str]]) -> Evidence:
        return self._adapted(self._weigh(self.language.scorer.score(TokenBatch.of(posts))))
