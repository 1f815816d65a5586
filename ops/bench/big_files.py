"""Files of a given size in several formats, with about 2 KB around each post, as exports have."""

import csv
import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import IO

from bench.harness import Fields

_TIME = "Wed Aug 10 19:40:03 +0000 2016"
_CONTEXT_POSTS = 14


def write(path: Path, posts: Sequence[Fields], size: int) -> int:
    """In the format of its name, until it unpacks to `size`. Returns the number of posts."""
    count = 0

    def tweets() -> Iterator[Fields]:
        nonlocal count
        texts = cycle(post["text"] for post in posts)
        while file.buffer.tell() < size:
            count += 1
            text, *context = (next(texts) for _ in range(_CONTEXT_POSTS + 1))
            yield {"id_str": str(count), "text": text, "lang": "de", "about": " ".join(context)}

    opener = partial(gzip.open, compresslevel=1) if path.suffix == ".gz" else open
    with opener(path, "wt", encoding="utf-8") as file:
        FORMATS[path.name](file, tweets())
    return count


def _array(file: IO[str], tweets: Iterator[Fields]) -> None:
    for number, tweet in enumerate(tweets):
        file.write(("," if number else "[") + json.dumps(tweet | {"created_at": _TIME}))
    file.write("]")


def _lines(file: IO[str], tweets: Iterator[Fields]) -> None:
    for tweet in tweets:
        file.write(json.dumps({"data": tweet | {"id": tweet["id_str"]}}) + "\n")


def _table(file: IO[str], tweets: Iterator[Fields]) -> None:
    writer = csv.DictWriter(file, ["id_str", "text", "lang", "about"], lineterminator="\n")
    writer.writeheader()
    writer.writerows(tweets)


FORMATS: dict[str, Callable[[IO[str], Iterator[Fields]], None]] = {
    "one-line-array.json": _array,
    "x-stream.jsonl.gz": _lines,
    "table.csv": _table,
}
