"""Where a deployment's servers are, and what its topics are called."""

import re
from dataclasses import dataclass
from typing import Final

from stimmung.schemas.errors import StimmungError, excerpt

TOPICS: Final = ("raw", "normalized", "scored", "labels", "feedback", "dead-letters")
STAGES: Final = ("normalizer", "scorer", "classifier", "learner")
DEFAULT_PREFIX: Final = "stimmung"
DEFAULT_PARTITIONS: Final = 6


@dataclass(frozen=True)
class Cluster:
    kafka: str
    redis: str | None = None
    prefix: str = DEFAULT_PREFIX
    partitions: int = DEFAULT_PARTITIONS

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", self.prefix):
            raise StimmungError(
                f"the prefix {excerpt(self.prefix)} may hold only letters, digits, '.', '_' and '-'"
            )
        for host in self.hosts:
            if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", host):
                raise StimmungError(f"--kafka takes HOST:PORT[,HOST:PORT…], not {excerpt(host)}")

    @property
    def hosts(self) -> list[str]:
        return [host.strip().removeprefix("kafka://") for host in self.kafka.split(",")]

    @property
    def group(self) -> str:
        return f"{self.prefix}.workers"

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"
