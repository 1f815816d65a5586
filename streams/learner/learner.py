"""Learns from gold labels, and saves everything that a batch changed in one transaction."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from stimmung.models.folders import Models
from stimmung.schemas.errors import excerpt
from stimmung.schemas.messages import Deletion, Feedback, LabelledPost
from stimmung.streams.history import chronicle
from stimmung.streams.history.watches import MAX_WATCHES, Watch, read_watches, save_watches
from stimmung.streams.isolation import Failure, isolate, known_good_posts
from stimmung.streams.learner import orders
from stimmung.streams.learner.coach import Coach
from stimmung.streams.learner.course import read_course
from stimmung.streams.learner.ledger import Changes, Event, Fate, Ledger
from stimmung.streams.learner.orders import ANSWERS, ORDERS, Order, RefusedError
from stimmung.streams.learner.quality import DEFAULT_WINDOW, Window, read_quality
from stimmung.streams.learner.recall import recall
from stimmung.streams.learner.records import count_changes
from stimmung.streams.learner.tally import add_to_tally, count_posts
from stimmung.streams.stores.base import (
    STATE,
    Store,
    StoreUnavailableError,
    Transaction,
    read_value,
)
from stimmung.streams.versions import STATE_FORMAT, UnknownVersionError, check_format

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 120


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

    def update(
        self,
        messages: Sequence[Event],
        offsets: Offsets | None = None,
        reject: Callable[[list[Failure]], object] | None = None,
    ) -> Counter[Fate]:
        """Remember what was served and learn from feedback. `offsets` are saved with the rest.

        With `reject`, the messages on which that raises are left out. They are given to it before
        anything is saved.
        """
        now = datetime.now(UTC)
        with self._store.transaction() as transaction:
            if offsets:
                _advance(transaction, offsets)
            if not reject:
                return self._apply(transaction, messages, now)

            def process(some: Sequence[Event]) -> Counter[Fate]:
                fates = self._apply(branch := transaction.branch(), some, now)
                transaction.adopt(branch)
                return fates

            fates, failures = isolate(messages, process, lambda: self.check(transaction.branch()))
            reject(failures)
            return sum(fates, Counter())

    def check(self, transaction: Transaction | None = None) -> None:
        """Raises if the learner fails on input that is known to be good. Nothing is saved."""
        events: list[Event] = []
        for post in known_good_posts(self._models):
            events += [
                LabelledPost(
                    **asdict(post),
                    label="neutral",
                    probabilities=None,
                    lexicon_score=None,
                    terms=[],
                    model=None,
                ),
                Feedback(id=post.id, label="positive"),
            ]
        events.append(Deletion(id=events[0].id, deleted=True))
        self._apply(transaction or Transaction(self._store), events, datetime.now(UTC))

    def catch_up(self) -> None:
        """Teach the kept gold labels to a base model that has not seen them all."""
        if (quality := read_quality(self._store)) and quality.corrections is None:
            # In format 1, corrections counted as samples and the frozen model was not scored.
            with self._store.transaction() as transaction:
                window = Window(transaction, self._models, self._window_size)
                window.is_changed = True
                window.save()
        for lang in self._models.languages:
            reading = Transaction(self._store)
            changes = count_changes(reading, lang)
            # Gold labels keep a post's text, but no analysis.
            can_learn = changes and self._models[lang].reads_text
            if can_learn and changes != read_course(reading, self._models[lang]).seen:
                with self._store.transaction() as transaction:
                    self._coach(transaction, lang, Changes()).save()

    def submit(self, order: Order, seconds: float = _PATIENCE_SECONDS) -> None:
        """From any process: have the order carried out, by the active learner or else by this."""
        orders.submit(order, self._store, self.obey, seconds)

    def set_watches(self, watches: Sequence[Watch]) -> None:
        for watch in watches:
            self.submit(orders.SetWatch(watch))

    def obey(self) -> None:
        """Carry out the orders that wait, each once."""
        for key in sorted(key for key, _ in self._store.read_all(ORDERS)):
            try:
                self._answer(key, None)
            except (RefusedError, UnknownVersionError, msgspec.DecodeError) as refusal:
                self._answer(key, str(refusal))

    def offsets(self) -> dict[str, Bookmark]:
        return read_value(self._store, "offsets", dict[str, Bookmark]) or {}

    def _apply(
        self, transaction: Transaction, messages: Sequence[Event], now: datetime
    ) -> Counter[Fate]:
        messages = [
            replace(one, at=now) if isinstance(one, Feedback) and not one.at else one
            for one in messages
        ]
        window = Window(transaction, self._models, self._window_size)
        ledger = Ledger(transaction, self._models, window, now.timestamp())
        ledger.record(messages)
        window.save()
        add_to_tally(transaction, ledger.new_posts)
        chronicle.add(transaction, ledger.new_posts, now)
        for lang, changes in ledger.changes.items():
            if lang in self._models:
                self._coach(transaction, lang, changes).save()
        transaction.put(STATE, "format", STATE_FORMAT)
        if ledger.reused_id and not self._has_warned:
            self._has_warned = True
            log.warning(
                "The id %s came again with another text and no higher revision. "
                "Feedback without a text now means the newer post.",
                excerpt(ledger.reused_id),
            )
        return ledger.fates

    def _answer(self, key: str, refusal: str | None) -> None:
        with self._store.transaction() as transaction:
            if order := transaction.get_bytes(ORDERS, key):
                if refusal is None:
                    self._carry_out(transaction, msgspec.json.decode(order, type=Order))
                transaction.delete(ORDERS, key)
                transaction.put(ANSWERS, key, refusal or "")

    def _carry_out(self, transaction: Transaction, order: Order) -> None:
        if isinstance(order, orders.SetWatch):
            return self._set_watch(transaction, order.watch)
        if isinstance(order, orders.RemoveWatch):
            others = [one for one in read_watches(transaction) if one.name != order.name]
            return save_watches(transaction, others)
        if order.lang not in self._models or self._models[order.lang].name != order.base:
            raise RefusedError(f"the learner does not run {order.base}; give both the same --model")
        coach = self._coach(transaction, order.lang, Changes())
        match order:
            case orders.Pin():
                coach.pin(order.version)
            case orders.Restore():
                coach.restore(order.version)
            case orders.Promote():
                coach.promote(trust_labels=order.trust_labels)
        return coach.save()

    def _set_watch(self, transaction: Transaction, watch: Watch) -> None:
        watches = {one.name: one for one in read_watches(transaction)}
        if (former := watches.get(watch.name)) and former.keywords == watch.keywords:
            return
        if not former and len(watches) >= MAX_WATCHES:
            raise RefusedError(f"there are {MAX_WATCHES} watches already; remove one first")
        total = count_posts(self._store)
        chronicle.count_back(transaction, watch, (post for _, post in recall(self._store)), total)
        save_watches(transaction, list((watches | {watch.name: watch}).values()))

    def _coach(self, transaction: Transaction, lang: str, changes: Changes) -> Coach:
        transaction.put(STATE, "format", STATE_FORMAT)
        coach = Coach(transaction, self._models[lang], self._count_lessons)
        coach.follow(changes)
        return coach

    def _count_lessons(self, count: int) -> None:
        self.lessons_taught += count


def _advance(transaction: Transaction, offsets: Offsets) -> None:
    # A Redis that restarts can come back without its last second.
    if (transaction.get(STATE, "offsets", dict[str, Bookmark]) or {}) != offsets.before:
        raise StoreUnavailableError("the store has lost its latest writes, which are made again")
    transaction.put(STATE, "offsets", offsets.after)
