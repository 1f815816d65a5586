"""Where labelled posts go: standard output, or the file that `--output` names."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import Deletion, LabelledPost, encode_lines
from stimmung.schemas.readers import STDIN
from stimmung.schemas.writers import TableEncoder

Write = Callable[[Sequence[LabelledPost | Deletion]], None]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip")


@contextmanager
def writing(path: Path | None, sources: Iterable[str]) -> Iterator[Write]:
    path = None if str(path) == STDIN else path
    suffix = path.suffix.lower() if path else ""
    if suffix in _OTHER_FORMATS:
        raise StimmungError(f"{path}: --output writes .jsonl, .csv or .tsv")
    if path and path.is_file() and any(_is_same(path, source) for source in sources):
        raise StimmungError(f"{path} is also the input; write to another file")
    encode = TableEncoder(_DELIMITERS[suffix]) if suffix in _DELIMITERS else encode_lines

    with ExitStack() as stack:
        # Opened late, so that an unusable input leaves an earlier result as it was.
        @cache
        def stream() -> BinaryIO:
            return stack.enter_context(path.open("wb")) if path else sys.stdout.buffer

        def write(outputs: Sequence[LabelledPost | Deletion]) -> None:
            if outputs:
                stream().write(encode(outputs))
                stream().flush()

        yield write
        stream().write(encode([]))


def _is_same(path: Path, source: str) -> bool:
    status = os.fstat(sys.stdin.fileno()) if source == STDIN else Path(source).stat()
    return os.path.samestat(path.stat(), status)
