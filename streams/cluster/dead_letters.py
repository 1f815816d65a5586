"""Sets aside records that cannot be read, and stops a stage that meets too many of them."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Final, TypeVar

from aiokafka import ConsumerRecord

from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import DeadLetter
from stimmung.streams.cluster.records import decode_all
from stimmung.streams.cluster.sender import Sender
from stimmung.streams.metrics import Metrics

T = TypeVar("T")

WINDOW: Final = 1_000
# A reason may quote its record, which is not for a log.
_QUOTED = re.compile("['\"].*")


class TooManyDeadLettersError(StimmungError):
    pass


class Sorter:
    """`limit` is the share of dead letters that a topic's latest records may have."""

    def __init__(self, sender: Sender, metrics: Metrics, limit: float) -> None:
        self._sender = sender
        self._metrics = metrics
        self._limit = limit
        self._shares: dict[str, _Share] = defaultdict(_Share)

    async def decode(
        self,
        records: Sequence[ConsumerRecord],
        decode: Callable[[ConsumerRecord], T],
        stage: str,
        *,
        limited: bool = True,
    ) -> list[T]:
        """The good records, once the others are safely among the dead letters."""
        decoded, letters = decode_all(records, decode, stage)
        if limited:
            self._check_limit(records, [letter for _, letter in letters], stage)
        await self._sender.send_dead_letters(letters)
        self._metrics.dead_letters.labels(stage).inc(len(letters))
        return decoded

    def _check_limit(
        self, records: Sequence[ConsumerRecord], letters: Sequence[DeadLetter], stage: str
    ) -> None:
        place = attrgetter("topic", "partition", "offset")
        places = set(map(place, records)) if letters else set()
        for topic, count in Counter(record.topic for record in records).items():
            # The letter of a resent record names its first place, where it was counted.
            new = [one for one in letters if one.topic == topic and place(one) in places]
            share = self._shares[topic]
            share.add(count, len(new))
            if new and share.dead > self._limit * max(WINDOW, share.records):
                raise TooManyDeadLettersError(
                    f"the {stage} stops, as it cannot read {share.dead:,} of the last "
                    f"{share.records:,} records of {topic} (the latest: "
                    f"{_QUOTED.sub('…', new[-1].reason)}). It leaves its batch there. "
                    f"Mend the cause, or raise --dead-letter-limit from {self._limit:g}"
                )


class _Share:
    """Counts over the fewest latest batches that hold `WINDOW` records."""

    def __init__(self) -> None:
        self.records = self.dead = 0
        self._batches: deque[tuple[int, int]] = deque()

    def add(self, records: int, dead: int) -> None:
        self._batches.append((records, dead))
        self.records, self.dead = self.records + records, self.dead + dead
        while self.records - self._batches[0][0] >= WINDOW:
            records, dead = self._batches.popleft()
            self.records, self.dead = self.records - records, self.dead - dead
