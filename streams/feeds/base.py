"""What a live feed is, and the ways in which it fails."""

import random
from collections.abc import Iterator, Mapping
from datetime import datetime
from enum import Enum, auto
from typing import Final, NamedTuple, Protocol

from stimmung.schemas.decoding import Event
from stimmung.schemas.errors import InvalidRecordError

CONNECT_SECONDS: Final = 10


class Connected(NamedTuple):
    """The first item of every connection."""


class Disconnected(NamedTuple):
    cause: str
    wait: float


class Position(NamedTuple):
    """All that was sent up to this time has been given."""

    time: datetime


class Gap(NamedTuple):
    """What was posted in this time cannot be had any more."""

    start: datetime
    end: datetime


class AuthorGone(NamedTuple):
    """An account was deleted, and with it each post whose id starts like this."""

    id_prefix: str


Item = Event | InvalidRecordError | Connected | Disconnected | Position | Gap | AuthorGone


class Trouble(Enum):
    NETWORK = auto()
    SERVER = auto()
    RATE_LIMIT = auto()


class DroppedError(Exception):
    """Worth another try, after `wait` seconds if the server has named a time."""

    def __init__(self, cause: str, trouble: Trouble = Trouble.NETWORK, wait: float | None = None):
        super().__init__(cause)
        self.trouble = trouble
        self.wait = wait


class Backoff(NamedTuple):
    first: float
    most: float
    doubles: bool = True

    def seconds(self, attempt: int) -> float:
        """With a little more by chance, so that clients that were dropped together spread out."""
        factor = 2 ** min(attempt, 20) if self.doubles else attempt + 1
        return float(min(self.most, self.first * factor * random.uniform(1, 1.2)))


USUAL_BACKOFFS: Final = {
    Trouble.NETWORK: Backoff(0.25, 30),
    Trouble.SERVER: Backoff(1, 120),
    Trouble.RATE_LIMIT: Backoff(60, 900),
}


class Feed(Protocol):
    name: str
    # Free of secrets. It tells this feed's cursor from others.
    address: str
    backoffs: Mapping[Trouble, Backoff]

    def listen(self, since: datetime | None) -> Iterator[Item]:
        """One connection, which ends in `DroppedError`, or in `StimmungError` if it is refused."""
