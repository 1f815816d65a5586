"""Where a deployment's servers are, how to log in to them, and what its topics are called."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from stimmung.schemas.errors import StimmungError, excerpt

TOPICS: Final = ("raw", "normalized", "scored", "labels", "feedback", "dead-letters")
STAGES: Final = ("normalizer", "scorer", "classifier", "learner")
# By stage, the topics that it reads and the one that it writes. All may write dead letters.
INPUT_TOPICS: Final = {
    "normalizer": ("raw",),
    "scorer": ("normalized",),
    "classifier": ("scored",),
    "learner": ("labels", "feedback"),
}
OUTPUT_TOPICS: Final = {"normalizer": "normalized", "scorer": "scored", "classifier": "labels"}
MECHANISMS: Final = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
DEFAULT_PREFIX: Final = "stimmung"
DEFAULT_PARTITIONS: Final = 6
DEFAULT_RETENTION_DAYS: Final = 7.0
DEFAULT_STALL_SECONDS: Final = 30.0


@dataclass(frozen=True)
class Kafka:
    """With a `user`, it logs in by SASL. Without `ca`, TLS trusts the system's authorities."""

    servers: str
    tls: bool = False
    ca: Path | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    mechanism: str = MECHANISMS[0]

    def __post_init__(self) -> None:
        if "@" in self.servers:
            # Not quoted, as it may hold a password.
            raise StimmungError("--kafka takes HOST:PORT; give the login with --kafka-user")
        for host in self.hosts:
            found = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?", host)
            if not found or int(found[1] or 0) > 65535:
                raise StimmungError(f"--kafka takes HOST:PORT[,HOST:PORT…], not {excerpt(host)}")

    @property
    def hosts(self) -> list[str]:
        return [host.strip().removeprefix("kafka://") for host in self.servers.split(",")]


@dataclass(frozen=True)
class Redis:
    url: str = field(repr=False)
    ca: Path | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class NewTopics:
    """For topics that do not exist yet. Without `replicas`: three, or one on each broker."""

    partitions: int = DEFAULT_PARTITIONS
    replicas: int | None = None
    retention_days: float = DEFAULT_RETENTION_DAYS


@dataclass(frozen=True)
class Cluster:
    kafka: Kafka
    redis: Redis | None = None
    prefix: str = DEFAULT_PREFIX
    new_topics: NewTopics = NewTopics()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", self.prefix):
            raise StimmungError(
                f"the prefix {excerpt(self.prefix)} may hold only letters, digits, '.', '_' and '-'"
            )

    @property
    def group(self) -> str:
        return f"{self.prefix}.workers"

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"
