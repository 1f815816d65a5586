"""Writes labelled posts as JSON Lines, or as a table that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from stimmung.schemas.messages import LABELS, Deletion, LabelledPost, encode
from stimmung.schemas.spellings import looks_like_formula

_OTHER = "other"


class TableEncoder:
    """The first batch's `meta` keys become columns; any that come later share the last one."""

    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter
        self._columns: list[str] = []

    def __call__(self, outputs: Sequence[LabelledPost | Deletion]) -> bytes:
        rows = [_row(output) for output in outputs]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._delimiter)
        if not self._columns:
            names = (name for row in [_row(_EMPTY), *rows] for name in row)
            self._columns = list(dict.fromkeys(names))
            # Without the byte order mark, Excel does not read UTF-8.
            text.write("\ufeff")
            writer.writerow(map(_cell, [*self._columns, _OTHER]))
        for row in rows:
            cells = [row.pop(column, None) for column in self._columns]
            writer.writerow(map(_cell, [*cells, row or None]))
        return text.getvalue().encode()


_EMPTY = LabelledPost(
    text="", label=None, probabilities=None, lexicon_score=None, terms=[], model=None
)


def _row(post: LabelledPost | Deletion) -> dict[str, Any]:
    if isinstance(post, Deletion):
        return {"id": post.id, "reason": "deleted"}
    row: dict[str, Any] = {
        "id": post.id,
        "text": post.text,
        "label": post.label,
        **({"gold": gold} if (gold := getattr(post, "gold", None)) else {}),
        "reason": post.reason,
        **{str(label): (post.probabilities or {}).get(label) for label in LABELS},
        "lexicon_score": post.lexicon_score,
        "terms": ", ".join(f"{term.term} ({term.weight:+.2f})" for term in post.terms),
        "lang": post.lang,
        "created_at": post.created_at and post.created_at.isoformat(),
        "source": post.source,
        "model": post.model and f"{post.model.name} v{post.model.version}",
    }
    meta = (post.meta or {}).items()
    return row | {f"meta.{key}" if key in (*row, _OTHER) else key: value for key, value in meta}


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return encode(value).decode()
    if isinstance(value, str) and looks_like_formula(value):
        return f"'{value}"
    return value
