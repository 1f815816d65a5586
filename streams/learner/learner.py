"""Learns from gold labels, and saves everything that a batch changed in one transaction."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from stimmung.models.folders import Models
from stimmung.models.online.challenger import Challenger
from stimmung.schemas.errors import excerpt
from stimmung.schemas.messages import Feedback
from stimmung.streams.learner.ledger import GOLD, Event, Fate, Gold, Golds, Ledger, changes_key
from stimmung.streams.learner.quality import DEFAULT_WINDOW, Window
from stimmung.streams.stores.base import (
    STATE,
    Store,
    StoreUnavailableError,
    Transaction,
    read_value,
)
from stimmung.streams.versions import STATE_FORMAT, check_format, publish

log = logging.getLogger(__name__)

_LESSONS_AT_ONCE = 1_000


class Bookmark(NamedTuple):
    """The last record handled in a partition. Its time tells it from one in a recreated topic."""

    offset: int
    timestamp: int


class Offsets(NamedTuple):
    """The bookmarks before and after a batch."""

    before: Mapping[str, Bookmark]
    after: Mapping[str, Bookmark]


class Learner:
    """It keeps nothing between batches: a restart, or another process, goes on from the store."""

    def __init__(self, models: Models, store: Store, window: int = DEFAULT_WINDOW) -> None:
        check_format(store)
        self._models = models
        self._store = store
        self._window_size = window
        self._has_warned = False
        self.lessons_taught = 0

    def update(self, messages: Sequence[Event], offsets: Offsets | None = None) -> Counter[Fate]:
        """Remember what was served and learn from feedback. `offsets` are saved with the rest."""
        now = datetime.now(UTC)
        messages = [
            replace(one, at=now) if isinstance(one, Feedback) and not one.at else one
            for one in messages
        ]
        with self._store.transaction() as transaction:
            if offsets:
                _advance(transaction, offsets)
            window = Window(transaction, self._window_size)
            ledger = Ledger(transaction, self._models, window)
            ledger.record(messages)
            window.save()
            for lang, lessons in ledger.lessons.items():
                self._teach(transaction, lang, lessons)
            transaction.put(STATE, "format", STATE_FORMAT)
        if ledger.reused_id and not self._has_warned:
            self._has_warned = True
            log.warning(
                "The id %s came again with another text and no higher revision. "
                "Feedback without a text now means the newer post.",
                excerpt(ledger.reused_id),
            )
        return ledger.fates

    def catch_up(self) -> None:
        """Teach the kept gold labels to a base model that has not seen them all."""
        for lang in self._models.languages:
            changes = read_value(self._store, changes_key(lang), int)
            if changes and changes != read_value(self._store, self._keys(lang)[1], int):
                with self._store.transaction() as transaction:
                    self._teach(transaction, lang, [])

    def offsets(self) -> dict[str, Bookmark]:
        return read_value(self._store, "offsets", dict[str, Bookmark]) or {}

    def _teach(self, transaction: Transaction, lang: str, lessons: list[Gold]) -> None:
        base = self._models[lang]
        snapshot_key, seen_key = self._keys(lang)
        changes = transaction.get(STATE, changes_key(lang), int)
        seen = transaction.get(STATE, seen_key, int) or 0
        snapshot = transaction.get_bytes(STATE, snapshot_key)
        if snapshot and seen + len(lessons) == changes:
            challenger = Challenger.from_bytes(snapshot)
        else:
            # Gradient steps cannot be undone, so a label is taken back by learning all the others.
            challenger = Challenger()
            kept = (gold for golds in transaction.values(GOLD, Golds) for gold in golds.values())
            lessons = sorted((gold for gold in kept if gold.lang == lang), key=attrgetter("number"))

        examples = [(gold.text, gold.label) for gold in lessons if gold.text and gold.label]
        for start in range(0, len(examples), _LESSONS_AT_ONCE):
            texts, labels = zip(*examples[start : start + _LESSONS_AT_ONCE], strict=True)
            challenger.learn(base.predict(base.language.analyze(texts)), labels)
            self.lessons_taught += len(labels)
        transaction.put_bytes(STATE, snapshot_key, challenger.to_bytes())
        transaction.put(STATE, seen_key, changes)
        publish(transaction, base, challenger.adaptation(), datetime.now(UTC))

    def _keys(self, lang: str) -> tuple[str, str]:
        """Of a challenger's snapshot, and of the number of gold changes that it has seen."""
        snapshot = f"challenger:{lang}:{self._models[lang].name}"
        return snapshot, f"{snapshot}:seen"


def _advance(transaction: Transaction, offsets: Offsets) -> None:
    # A Redis that restarts can come back without its last second.
    if (transaction.get(STATE, "offsets", dict[str, Bookmark]) or {}) != offsets.before:
        raise StoreUnavailableError("the store has lost its latest writes, which are made again")
    transaction.put(STATE, "offsets", offsets.after)
