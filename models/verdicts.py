"""The verdicts of a model that reads one post at a time, and its memory of recent ones."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stimmung.models.arrays import Floats
from stimmung.models.evidence import Evidence
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.messages import LABELS, Post

_REMEMBERED_POSTS = 20_000
_REMEMBERED_TOKENS = 100


class Verdict(NamedTuple):
    """A post's logits, and a row for each word or token with its part in them."""

    logits: Floats
    parts: Floats


Judge = Callable[[TokenBatch, Sequence[Post]], Iterable[Verdict]]


class RecentVerdicts:
    """The learner asks about each gold label some ten times. A hash keeps no post's text."""

    def __init__(self) -> None:
        self._verdicts: dict[int, Verdict] = {}

    def __len__(self) -> int:
        return len(self._verdicts)

    def evidence(self, batch: TokenBatch, posts: Sequence[Post], judge: Judge) -> Evidence:
        """`judge` gets the posts that are not remembered."""
        keys = [hash(post.text) for post in posts]
        found = {key: verdict for key in keys if (verdict := self._verdicts.get(key))}
        if new := [row for row, key in enumerate(keys) if key not in found]:
            verdicts = judge(batch.select(new), [posts[row] for row in new])
            for row, verdict in zip(new, verdicts, strict=True):
                found[keys[row]] = verdict
                self._remember(keys[row], verdict)
        return joined(batch, [found[key] for key in keys])

    def _remember(self, key: int, verdict: Verdict) -> None:
        if len(self._verdicts) >= _REMEMBERED_POSTS:
            self._verdicts.clear()
        if len(verdict.parts) <= _REMEMBERED_TOKENS:
            self._verdicts[key] = verdict


def joined(batch: TokenBatch, verdicts: Sequence[Verdict]) -> Evidence:
    nothing = np.zeros((0, len(LABELS)))
    logits = np.vstack([nothing, *(verdict.logits for verdict in verdicts)])
    return Evidence(batch, logits, np.vstack([nothing, *(verdict.parts for verdict in verdicts)]))
