"""What operators and dashboards ask of the learner, which alone may change the stored state."""

import time
from collections.abc import Callable
from typing import Final
from uuid import uuid4

from msgspec import Struct

from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import encode
from stimmung.streams.history.watches import Watch
from stimmung.streams.stores.base import Store, StoreUnavailableError, Table, decode

ORDERS: Final = Table("orders", 1_000)
# By an order's key, why it was refused; empty if it was carried out.
ANSWERS: Final = Table("answers", 1_000, 3600)


class ModelOrder(Struct, tag=True):
    lang: str
    base: str


class Pin(ModelOrder):
    """Without a version, it unpins."""

    version: int | None


class Restore(ModelOrder):
    version: int


class Promote(ModelOrder):
    trust_labels: bool = False


class SetWatch(Struct, tag=True):
    watch: Watch


class RemoveWatch(Struct, tag=True):
    name: str


Order = Pin | Restore | Promote | SetWatch | RemoveWatch


class RefusedError(StimmungError):
    """The learner has not carried an order out, and has changed nothing."""


def submit(order: Order, store: Store, obey: Callable[[], None], seconds: float) -> None:
    """Returns once it is carried out. Where no learner runs, `obey` stands in for one."""
    key, deadline = f"{time.time_ns()}-{uuid4().hex}", time.monotonic() + seconds
    store.put(ORDERS, key, encode(order))
    try:
        while (refusal := decode(store.read(ANSWERS, [key])[0], str)) is None:
            if store.take_lease():
                try:
                    obey()
                finally:
                    store.give_up_lease()
            elif time.monotonic() > deadline:
                raise StoreUnavailableError(f"the learner has not answered in {seconds:g} seconds")
            else:
                time.sleep(0.05)
    finally:
        # Nobody expects an order to take effect long after it has failed.
        store.put(ORDERS, key, None)
    if refusal:
        raise RefusedError(refusal)
