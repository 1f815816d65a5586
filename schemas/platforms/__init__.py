"""Turns what a platform sends into the fields of posts and deletions."""

from typing import Final, Protocol

from stimmung.schemas.decoding import Event, Fields
from stimmung.schemas.messages import Post
from stimmung.schemas.platforms import jetstream, mastodon, twitter_v1, x_v2


class Platform(Protocol):
    def recognises(self, record: Fields) -> bool: ...

    def events(self, record: Fields) -> list[Event]:
        """Raises `InvalidRecordError` where the record is not as the platform documents it."""


PLATFORMS: Final[dict[str, Platform]] = {
    "twitter-v1": twitter_v1,
    "x-v2": x_v2,
    "jetstream": jetstream,
    "mastodon": mastodon,
}
_TEXT_KEYS = frozenset(("text", "full_text", "content"))
_OWN_KEYS = frozenset((*Post.__struct_fields__, "deleted", "label"))


def platform_of(record: Fields) -> Platform | None:
    """None for a message of Stimmung's own, or a record of the user's."""
    if record.keys() <= _OWN_KEYS:
        return None
    if ("meta" in record or "revision" in record) and not _TEXT_KEYS.isdisjoint(record):
        return None
    return next((one for one in PLATFORMS.values() if one.recognises(record)), None)
