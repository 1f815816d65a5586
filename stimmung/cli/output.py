"""Where labelled posts go: standard output, or the file that `--output` names."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import click

from stimmung.schemas.decoding import parse_json, to_output
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import encode_lines
from stimmung.schemas.readers import STDIN, Mirror
from stimmung.schemas.readers.compression import BLOCK_BYTES
from stimmung.schemas.readers.files import files_at
from stimmung.schemas.writers.delimited import TableEncoder
from stimmung.schemas.writers.grid import Output

# Bytes are outputs that have been encoded as JSON Lines already.
Write = Callable[[Sequence[Output] | bytes], None]

JSON_LINES = (".jsonl", ".ndjson", ".json")
_OTHER_FORMATS = (".xls", ".ods", ".parquet", ".gz", ".bz2", ".xz", ".zst", ".zip")


@dataclass(frozen=True)
class Destination:
    """Without a path, standard output."""

    path: Path | None = None
    separator: str | None = None
    # A live feed goes on where it was left, and so must its output.
    append: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower() if self.path else ""


@contextmanager
def writing(
    destination: Destination, sources: Iterable[str], mirror: Callable[[], Mirror], blank: Output
) -> Iterator[Write]:
    """`mirror` is called for a table, before anything is read. `blank` gives it its columns."""
    path, suffix = destination.path, destination.suffix
    name = str(path or "standard output")
    if suffix in _OTHER_FORMATS:
        raise StimmungError(f"{path}: --output writes .jsonl, .csv, .tsv or .xlsx")
    if destination.append and suffix == ".xlsx":
        raise StimmungError("a crash would lose a live feed's whole workbook; write a .csv")
    _refuse_if_among(path, sources)

    has_content = path and path.is_file() and path.stat().st_size
    continued = path if destination.append and has_content else None
    with ExitStack() as stack:
        # Opened late, so that an unusable input leaves an earlier result as it was.
        @cache
        def stream() -> io.FileIO:
            mode = "a" if continued else "w"
            file = io.FileIO(path or sys.stdout.fileno(), mode, closefd=path is not None)
            if continued and not _ends_with_line_break(continued):
                file.write(b"\n")
            return stack.enter_context(file)

        if suffix == ".xlsx":
            with _workbook(stream, mirror(), blank) as write:
                yield write
            return
        separator = "\t" if suffix == ".tsv" else destination.separator
        table = TableEncoder(separator, mirror(), blank) if suffix in (".csv", ".tsv") else None
        if table and continued:
            table = _continuing(continued)
        if destination.append:
            # A feed's first post may be hours away.
            stream()

        def write_lines(outputs: Sequence[Output] | bytes) -> None:
            if outputs and table:
                _write_whole(table(_decoded(outputs)), stream(), name)
            elif outputs:
                data = outputs if isinstance(outputs, bytes) else encode_lines(outputs)
                _write_whole(data, stream(), name)

        yield write_lines
        _write_whole(table([]) if table else b"", stream(), name)


def check_result_file(path: Path | None, sources: Iterable[str], suffixes: Sequence[str]) -> None:
    """Before the work whose result `write_result` will write."""
    if path and path.suffix.lower() not in ("", *suffixes):
        raise StimmungError(f"{path}: name a {suffixes[0]} file")
    if path and not path.parent.is_dir():
        raise StimmungError(f"{path}: there is no folder {path.parent}")
    _refuse_if_among(path, sources)


def write_result(path: Path | None, content: bytes) -> None:
    """Without a path, to standard output. A file is replaced only by a whole one."""
    is_special = path is None or (path.exists() and not path.is_file())
    with click.open_file(path or "-", "wb", atomic=not is_special) as file:
        file.write(content)


@contextmanager
def _workbook(stream: Callable[[], io.FileIO], mirror: Mirror, blank: Output) -> Iterator[Write]:
    from stimmung.schemas.writers.workbook import WorkbookWriter

    workbook, is_begun = WorkbookWriter(mirror, blank), False

    def write(outputs: Sequence[Output] | bytes) -> None:
        nonlocal is_begun
        if outputs:
            stream()
            is_begun = True
            workbook.write(_decoded(outputs))

    try:
        yield write
        is_begun = True
    finally:
        # Also after Ctrl-C, which is how a live feed ends.
        if is_begun:
            try:
                with io.BufferedWriter(stream()) as file:
                    workbook.save(file)
            except OSError as error:
                raise StimmungError(f"{stream().name}: {error.strerror}") from None


def _continuing(path: Path) -> TableEncoder:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if table := TableEncoder.continuing(file.readline(BLOCK_BYTES)):
            return table
    raise StimmungError(f"{path} is not a live feed's table, so none can be added to it")


def _ends_with_line_break(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"


def _decoded(outputs: Sequence[Output] | bytes) -> Sequence[Output]:
    if isinstance(outputs, bytes):
        return [to_output(parse_json(line)) for line in outputs.splitlines()]
    return outputs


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


def _refuse_if_among(output: Path | None, sources: Iterable[str]) -> None:
    if _is_among(output, sources):
        name = output or "standard output"
        raise StimmungError(f"{name} is also the input; write to another file or folder")


def _is_among(output: Path | None, sources: Iterable[str]) -> bool:
    """Whether writing would destroy an input, or feed the output back in for ever."""
    if output and not output.exists():
        return False
    written = output.stat() if output else os.fstat(sys.stdout.fileno())
    for source in sources if stat.S_ISREG(written.st_mode) else ():
        # A source that cannot be read is named when its turn comes.
        with suppress(OSError, StimmungError):
            for file in files_at(source):
                read = os.fstat(sys.stdin.fileno()) if source == STDIN else Path(file.name).stat()
                if os.path.samestat(written, read):
                    return True
    return False
