"""Finds the fields of a message among the names that a file gives its columns or keys."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from stimmung.schemas.errors import StimmungError

# From a record's names to the fields among them, as `Columns.find` gives it.
FindFields = Callable[[tuple[str, ...]], dict[str, str]]

# In order of preference.
_ALIASES = {
    "text": ("text", "full_text", "tweet", "tweet_text", "post", "content", "message", "comment"),
    # Beside `gold`, a `label` is a prediction.
    "label": ("gold", "label", "sentiment"),
    "id": ("id", "id_str", "post_id", "tweet_id"),
    "lang": ("lang", "language"),
    **{name: (name,) for name in ("created_at", "revision", "source", "at", "origin")},
}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


@dataclass(frozen=True)
class Columns:
    """The user's own choice of columns, where the usual names do not settle it."""

    text: str | None = None
    label: str | None = None

    def find(self, names: Collection[str], needs_label: bool) -> dict[str, str]:
        """Map each field to the name that holds it."""
        found = {}
        for field, aliases in _ALIASES.items():
            chosen = getattr(self, field, None)
            wanted = [_plain(alias) for alias in ([chosen] if chosen else aliases)]
            matches = [name for alias in wanted for name in names if _plain(name) == alias]
            if not matches:
                continue
            exact = [name for name in matches if _plain(name) == wanted[0]]
            needed = field == "text" or (field == "label" and needs_label)
            if needed and len(exact or matches) > 1:
                candidates = " and ".join(map(repr, exact or matches))
                raise StimmungError(
                    f"{candidates} could each hold the {field}; choose with --{field}-column"
                )
            found[field] = matches[0]
        return found
