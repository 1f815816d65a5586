"""Pairs feedback with posts, in whichever order and however often the two arrive."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from hashlib import blake2b
from itertools import chain
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from stimmung.models.folders import Models
from stimmung.models.text.cleaning import is_blank
from stimmung.schemas.messages import (
    Deletion,
    Feedback,
    Label,
    LabelledPost,
    ModelVersion,
    Origin,
    ids_with_same_text,
)
from stimmung.streams.learner.quality import Verdict, Window
from stimmung.streams.learner.tally import add_to_tally
from stimmung.streams.stores.base import STATE, Table, Transaction
from stimmung.streams.versions import next_version

_WEEK = 7 * 24 * 3600
POSTS: Final = Table("posts", 500_000, _WEEK)
WAITING: Final = Table("waiting", 100_000, _WEEK)
GOLD: Final = Table("gold", 100_000)
# By an id, the posts that hold its text under other ids.
COPIES: Final = Table("copies", 500_000)
_TEXTS_PER_ID = 50
_COPIES_PER_ID = 10_000

Event = LabelledPost | Deletion | Feedback


class Fate(StrEnum):
    """What became of a piece of feedback."""

    LEARNED = "learned"
    TAKEN_BACK = "taken back"
    WAITING = "waiting for their posts"
    KNOWN = "already known or outdated"
    UNUSABLE = "without a usable post (deleted, empty or in another language)"


class Remembered(Struct, omit_defaults=True):
    """A post and the first label that it was served with; without a text, its tombstone."""

    text: str | None = None
    revision: int = 0
    lang: str | None = None
    label: Label | None = None
    model: ModelVersion | None = None


class Gold(Struct, omit_defaults=True):
    """The latest word on a post's label. One that was taken back keeps only its time."""

    at: datetime
    label: Label | None = None
    origin: Origin = "sample"
    text: str | None = None
    lang: str = ""
    # Its place among its language's changes, which is the order of learning.
    number: int = 0
    learned_in: ModelVersion | None = None
    # The label that it was scored against, which outlasts the memory of the post.
    served: Label | None = None


# An id's labels by the digest of their text, newest last: posts are edited, and files reuse ids.
Golds = dict[str, Gold]


def changes_key(lang: str) -> str:
    """Counts the changes to a language's gold labels, so a challenger can tell if it is behind."""
    return f"gold-changes:{lang}"


class Ledger:
    """One transaction's bookkeeping. It ends with the `lessons` to learn, by language."""

    def __init__(self, transaction: Transaction, models: Models, window: Window) -> None:
        self.lessons: dict[str, list[Gold]] = defaultdict(list)
        self.fates: Counter[Fate] = Counter()
        self.reused_id: str | None = None
        self._transaction = transaction
        self._models = models
        self._window = window
        self._new_posts: list[LabelledPost] = []

    def record(self, messages: Sequence[Event]) -> None:
        """In the order in which they happened. Every piece of feedback must have its `at`."""
        ids = [message.id for message in messages]
        for table in POSTS, WAITING, GOLD:
            self._transaction.prefetch(table, ids)
        posts = (one for one in messages if isinstance(one, LabelledPost))
        deleted = (one.id for one in messages if isinstance(one, Deletion))
        self._transaction.prefetch(COPIES, chain(deleted, *map(ids_with_same_text, posts)))
        for message in messages:
            if isinstance(message, LabelledPost):
                self._remember(message)
            elif isinstance(message, Deletion):
                for post_id in message.id, *self._copies(message.id):
                    self._forget(post_id)
            else:
                self.fates[self._accept(message)] += 1
        add_to_tally(self._transaction, self._new_posts)

    def _copies(self, post_id: str) -> list[str]:
        return self._transaction.get(COPIES, post_id, list[str]) or []

    def _forget(self, post_id: str) -> None:
        self._transaction.put(POSTS, post_id, Remembered())
        self._transaction.delete(WAITING, post_id)
        if golds := self._golds(post_id):
            purged = {digest: replace(gold, text=None) for digest, gold in golds.items()}
            self._transaction.put(GOLD, post_id, purged)

    def _remember(self, post: LabelledPost) -> None:
        known = self._transaction.get(POSTS, post.id, Remembered)
        if known and (known.text in (None, post.text) or post.revision < known.revision):
            return
        if known is None:
            self._new_posts.append(post)
        elif post.revision == known.revision:
            self.reused_id = post.id
        remembered = Remembered(post.text, post.revision, post.lang, post.label, post.model)
        if (golds := self._golds(post.id)) and (gold := golds.get(_digest(post.text))):
            if gold.served or _was_taught(post.model, gold):
                remembered.label = gold.served
            elif post.label and gold.label:
                gold.served = post.label
                self._transaction.put(GOLD, post.id, golds)
                self._score(post.id, gold)
        self._transaction.put(POSTS, post.id, remembered)
        for other in ids_with_same_text(post):
            self._transaction.put(COPIES, other, [*self._copies(other), post.id][-_COPIES_PER_ID:])
        if early := self._transaction.get(WAITING, post.id, Feedback):
            self._accept(early)

    def _accept(self, feedback: Feedback) -> Fate:
        assert feedback.at is not None
        post = self._transaction.get(POSTS, feedback.id, Remembered)
        early = self._transaction.get(WAITING, feedback.id, Feedback)
        golds = self._golds(feedback.id)
        if _is_outdated(feedback, golds) or (early and early.at and feedback.at < early.at):
            return Fate.KNOWN
        if early:
            self._transaction.delete(WAITING, feedback.id)
        if feedback.label is None:
            digest = _digest(feedback.text) or next(reversed(golds), "")
            had_label = digest in golds and golds[digest].label
            self._replace(feedback.id, digest, Gold(feedback.at))
            return Fate.TAKEN_BACK if early or had_label else Fate.KNOWN
        if post and post.text is None:
            return Fate.UNUSABLE

        text, lang = _text_and_language(feedback, [post, *reversed(golds.values())])
        if text is None:
            self._transaction.put(WAITING, feedback.id, feedback)
            return Fate.WAITING
        lang = lang or self._models.detector.detect([text])[0]
        if is_blank(text) or lang not in self._models:
            return Fate.UNUSABLE
        former = golds.get(digest := _digest(text))
        if former and (former.label, former.lang) == (feedback.label, lang):
            former.at = feedback.at
            self._transaction.put(GOLD, feedback.id, golds)
            return Fate.KNOWN

        version = former and former.learned_in
        version = version or next_version(self._transaction, self._models[lang])
        gold = Gold(feedback.at, feedback.label, feedback.origin, text, lang, learned_in=version)
        is_remembered = post and _digest(post.text) == digest
        gold.served = post.label if post and is_remembered else former.served if former else None
        self._replace(feedback.id, digest, gold)
        self._score(feedback.id, gold)
        return Fate.LEARNED

    def _golds(self, post_id: str) -> Golds:
        return self._transaction.get(GOLD, post_id, Golds) or {}

    def _replace(self, post_id: str, digest: str, gold: Gold) -> None:
        golds = self._golds(post_id)
        if (former := golds.pop(digest, None)) and former.label:
            # A change with no lesson leaves the challenger behind, so it relearns without `former`.
            self._count_change(former.lang)
            self._window.remove(_window_key(post_id, digest))
        if gold.label:
            gold.number = self._count_change(gold.lang)
            self.lessons[gold.lang].append(gold)
        kept = [*golds.items(), (digest, gold)][-_TEXTS_PER_ID:]
        self._transaction.put(GOLD, post_id, dict(kept))

    def _count_change(self, lang: str) -> int:
        count = (self._transaction.get(STATE, changes_key(lang), int) or 0) + 1
        self._transaction.put(STATE, changes_key(lang), count)
        self.lessons.setdefault(lang, [])
        return count

    def _score(self, post_id: str, gold: Gold) -> None:
        if gold.served and gold.label:
            verdict = Verdict(gold.lang, gold.label, gold.served, gold.origin)
            self._window.put(_window_key(post_id, _digest(gold.text)), verdict)


def _window_key(post_id: str, digest: str) -> str:
    return f"{post_id}:{digest}"


def _is_outdated(feedback: Feedback, golds: Golds) -> bool:
    """Older than a label that it would replace, or that very label again."""
    assert feedback.at is not None
    return any(
        feedback.at < gold.at or (feedback.at, feedback.label) == (gold.at, gold.label)
        for digest, gold in golds.items()
        if not feedback.text or digest in ("", _digest(feedback.text))
    )


def _was_taught(model: ModelVersion | None, gold: Gold) -> bool:
    """A label says nothing of a model's quality if the model had already learned the answer."""
    if model is None or gold.learned_in is None:
        return False
    return model.version >= (gold.learned_in.version if model.name == gold.learned_in.name else 1)


def _text_and_language(
    feedback: Feedback, candidates: Sequence[Remembered | Gold | None]
) -> tuple[str | None, str | None]:
    """Feedback that brings another text than the remembered one is about another post."""
    for known in candidates:
        if known and known.text is not None and _digest(feedback.text) in ("", _digest(known.text)):
            return known.text, feedback.lang or known.lang
    return feedback.text or None, feedback.lang


def _digest(text: str | None) -> str:
    """Blind to white space, which spreadsheets change; empty for no text."""
    return blake2b("".join(text.split()).encode(), digest_size=8).hexdigest() if text else ""
