"""A set that forgets its oldest members."""

from collections import OrderedDict
from collections.abc import Iterator


class Recent:
    def __init__(self, size: int = 100_000) -> None:
        self._size = size
        self._members: OrderedDict[str, None] = OrderedDict()

    def __contains__(self, member: str) -> bool:
        return member in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def add(self, *members: str) -> None:
        self._members.update(dict.fromkeys(members))
        while len(self._members) > self._size:
            self._members.popitem(last=False)
