"""Sets aside records that cannot be read, and stops a stage that meets too many of them."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Final, TypeVar

from aiokafka import ConsumerRecord

from stimmung.schemas.errors import StimmungError
from stimmung.streams.cluster.records import decode_all, is_resent
from stimmung.streams.cluster.sender import Sender
from stimmung.streams.metrics import Metrics

T = TypeVar("T")

WINDOW: Final = 1_000


class Sorter:
    """`limit` is the share of dead letters that a topic's latest records may have."""

    def __init__(self, sender: Sender, metrics: Metrics, limit: float) -> None:
        self._sender = sender
        self._metrics = metrics
        self._limit = limit
        self._shares: dict[str, _Share] = defaultdict(_Share)

    async def decode(
        self, records: Sequence[ConsumerRecord], decode: Callable[[ConsumerRecord], T], stage: str
    ) -> list[T]:
        """The good records of one topic, once the others are safely among the dead letters."""
        if not records:
            return []
        decoded, letters = decode_all(records, decode, stage)
        # Resent records are known to be doubtful, and were counted the first time.
        resent = sum(map(is_resent, records)) if letters else 0
        topic, share = records[0].topic, self._shares[records[0].topic]
        share.add(len(records), max(0, len(letters) - resent))
        if letters and share.dead > self._limit * max(WINDOW, share.records):
            # A reason may go on to quote the record, which is not for a log.
            reason = re.split("['\"]", letters[-1][1].reason)[0].strip()
            raise StimmungError(
                f"the {stage} stops, as it cannot read {share.dead:,} of the last "
                f"{share.records:,} records of {topic} (the latest: {reason}). It leaves its batch "
                f"there. Mend the cause, or raise --dead-letter-limit from {self._limit:g}"
            )
        await self._sender.send_dead_letters(letters)
        self._metrics.dead_letters.labels(stage).inc(len(letters))
        return decoded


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
