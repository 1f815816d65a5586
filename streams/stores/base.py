"""What the learner needs of a store: bounded tables of bytes that change together or not at all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Final, NamedTuple, Protocol, TypeVar

import msgspec

from stimmung.schemas.errors import StimmungError

T = TypeVar("T")


class StoreUnavailableError(StimmungError):
    """The store cannot be read or written now. Nothing of the transaction was saved."""


class Table(NamedTuple):
    """Past either limit, the entries that were written longest ago are dropped."""

    name: str
    max_count: int | None = None
    max_seconds: float | None = None


# Single values: figures, counters, offsets and snapshots.
STATE: Final = Table("state")

Changes = dict[Table, dict[str, bytes | None]]


class Store(Protocol):
    def read(self, table: Table, keys: Sequence[str]) -> list[bytes | None]: ...

    def read_all(self, table: Table) -> Iterator[tuple[str, bytes]]:
        """In no particular order. Not for `STATE`."""

    def transaction(self) -> AbstractContextManager["Transaction"]:
        """Nobody else writes until the block ends. Its changes are saved unless it raises."""

    def close(self) -> None: ...


class Transaction:
    """Collects changes, and reads the store as if they had been made."""

    def __init__(self, store: Store) -> None:
        self.changes: Changes = defaultdict(dict)
        self._store = store
        self._seen: Changes = defaultdict(dict)

    def prefetch(self, table: Table, keys: Iterable[str]) -> None:
        """Read in one round trip what is about to be asked for key by key."""
        if wanted := list(set(keys).difference(self._seen[table])):
            self._seen[table].update(zip(wanted, self._store.read(table, wanted), strict=True))

    def get_bytes(self, table: Table, key: str) -> bytes | None:
        if key not in self._seen[table]:
            self.prefetch(table, [key])
        return self._seen[table][key]

    def put_bytes(self, table: Table, key: str, value: bytes | None) -> None:
        self.changes[table][key] = self._seen[table][key] = value

    def get(self, table: Table, key: str, kind: type[T]) -> T | None:
        return decode(self.get_bytes(table, key), kind)

    def put(self, table: Table, key: str, value: Any) -> None:
        self.put_bytes(table, key, msgspec.json.encode(value))

    def delete(self, table: Table, key: str) -> None:
        self.put_bytes(table, key, None)

    def values(self, table: Table, kind: type[T]) -> list[T]:
        entries = dict(self._store.read_all(table)) | self.changes.get(table, {})
        return [value for raw in entries.values() if (value := decode(raw, kind)) is not None]


def decode(raw: bytes | None, kind: type[T]) -> T | None:
    try:
        return None if raw is None else msgspec.json.decode(raw, type=kind)
    except msgspec.DecodeError as error:
        raise StimmungError(f"the stored state is damaged: {error}") from None


def read_value(store: Store, key: str, kind: type[T]) -> T | None:
    return decode(store.read(STATE, [key])[0], kind)
