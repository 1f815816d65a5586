"""What the learner keeps about posts and their gold labels."""

from datetime import datetime
from hashlib import blake2b
from typing import Final

from msgspec import Struct

from stimmung.schemas.messages import Label, ModelVersion, Origin
from stimmung.streams.stores.base import STATE, Table, Transaction

_WEEK = 7 * 24 * 3600
POSTS: Final = Table("posts", 500_000, _WEEK)
WAITING: Final = Table("waiting", 100_000, _WEEK)
GOLD: Final = Table("gold", 100_000)
# Posts that nobody has corrected, as `Remembered`. They are learned beside a correction.
COMPANIONS: Final = Table("companions", 300_000)
# By an id, the posts that hold its text under other ids.
COPIES: Final = Table("copies", 500_000)


class Remembered(Struct, omit_defaults=True, gc=False):
    """A post and the first label that it was served with; without a text, its tombstone."""

    text: str | None = None
    revision: int = 0
    lang: str | None = None
    label: Label | None = None
    model: ModelVersion | None = None
    # When it was posted, in seconds since 1970.
    time: int | None = None
    # The id of the labelled post that came before it in its language.
    follows: str | None = None
    link: str | None = None
    same_as: list[str] = []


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
    companions: list[str] = []


# An id's labels by the digest of their text, newest last: posts are edited, and files reuse ids.
Golds = dict[str, Gold]


def golds_of(transaction: Transaction, post_id: str) -> Golds:
    return transaction.get(GOLD, post_id, Golds) or {}


def changes_key(lang: str) -> str:
    """Counts the changes to a language's gold labels, so a challenger can tell if it is behind."""
    return f"gold-changes:{lang}"


def count_changes(transaction: Transaction, lang: str) -> int:
    return transaction.get(STATE, changes_key(lang), int) or 0


def latest_key(lang: str) -> str:
    """The id of a language's latest labelled post."""
    return f"latest-post:{lang}"


def text_digest(text: str | None) -> str:
    """Blind to white space, which spreadsheets change; empty for no text."""
    return blake2b("".join(text.split()).encode(), digest_size=8).hexdigest() if text else ""
