"""Rolling F1: the labels that were served, against the latest gold labels."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Final

from msgspec import Struct

from stimmung.models.metrics import scores
from stimmung.schemas.messages import Label, Origin
from stimmung.streams.stores.base import STATE, Store, Transaction, read_value

DEFAULT_WINDOW: Final = 1_000


class Figures(Struct):
    macro_f1: float
    micro_f1: float
    count: int


class Quality(Figures):
    """The figures over all languages, and each language's over a window of its own."""

    languages: dict[str, Figures]


class Verdict(Struct, array_like=True):
    lang: str
    gold: Label
    served: Label
    origin: Origin


def read_quality(store: Store) -> Quality | None:
    return read_value(store, "quality", Quality)


class Window:
    """Verdicts by post, oldest first. A post counts once, however often it is labelled."""

    def __init__(self, transaction: Transaction, size: int) -> None:
        self._transaction = transaction
        self._size = size
        self._changed = False

    def put(self, key: str, verdict: Verdict) -> None:
        self._verdicts[key] = verdict
        self._changed = True

    def remove(self, key: str) -> None:
        self._changed |= self._verdicts.pop(key, None) is not None

    def save(self) -> None:
        if not self._changed:
            return
        by_language = defaultdict(list)
        for key, verdict in self._verdicts.items():
            by_language[verdict.lang].append(key)
        for keys in by_language.values():
            for key in keys[: -self._size]:
                del self._verdicts[key]

        verdicts = list(self._verdicts.values())
        overall = _figures(verdicts[-self._size :])
        languages = {
            lang: _figures([verdict for verdict in verdicts if verdict.lang == lang])
            for lang in sorted(by_language)
        }
        quality = Quality(overall.macro_f1, overall.micro_f1, overall.count, languages)
        self._transaction.put(STATE, "window", self._verdicts)
        self._transaction.put(STATE, "quality", quality)

    @cached_property
    def _verdicts(self) -> dict[str, Verdict]:
        return self._transaction.get(STATE, "window", dict[str, Verdict]) or {}


def _figures(verdicts: Sequence[Verdict]) -> Figures:
    result = scores((verdict.gold, verdict.served) for verdict in verdicts)
    return Figures(result.macro_f1, result.micro_f1, result.count)
