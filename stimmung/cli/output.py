"""Where labelled posts go: standard output, or the file that `--output` names."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from stimmung.schemas.decoding import parse_json, to_output
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import Deletion, LabelledPost, encode_lines
from stimmung.schemas.readers import STDIN
from stimmung.schemas.writers import TableEncoder

# Bytes are outputs that have been encoded as JSON Lines already.
Write = Callable[[Sequence[LabelledPost | Deletion] | bytes], None]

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
        def stream() -> io.FileIO:
            file = io.FileIO(path or sys.stdout.fileno(), "w", closefd=path is not None)
            return stack.enter_context(file)

        def write(outputs: Sequence[LabelledPost | Deletion] | bytes) -> None:
            if isinstance(outputs, bytes) and suffix in _DELIMITERS:
                outputs = [to_output(parse_json(line)) for line in outputs.splitlines()]
            if outputs:
                data = outputs if isinstance(outputs, bytes) else encode(outputs)
                _write_whole(data, stream(), str(path or "standard output"))

        yield write
        _write_whole(encode([]), stream(), str(path or "standard output"))


def _write_whole(data: bytes, file: io.FileIO, name: str) -> None:
    """On a full disk, a file ends with the last whole batch."""
    written = 0
    try:
        while written < len(data):
            written += os.write(file.fileno(), memoryview(data)[written:])
    except BrokenPipeError:
        raise
    except OSError as error:
        if written:
            with suppress(OSError):
                file.truncate(file.tell() - written)
        raise StimmungError(f"{name}: {error.strerror}") from None


def _is_same(path: Path, source: str) -> bool:
    status = os.fstat(sys.stdin.fileno()) if source == STDIN else Path(source).stat()
    return os.path.samestat(path.stat(), status)
