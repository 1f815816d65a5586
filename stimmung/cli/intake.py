"""Reads a command's files, names each bad record on standard error, and shows progress."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from stimmung.cli.statuses import SOME_REJECTED, UNUSABLE
from stimmung.schemas.decoding import Fields, Skip
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.readers import STDIN, ReadOptions, Reject, read
from stimmung.streams.batching import BATCH_SIZE, batches, live_batches

T = TypeVar("T")


class Intake:
    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.skipped: Counter[str] = Counter()
        self.rejected = 0
        self._some_file_unusable = False

    @property
    def exit_status(self) -> int:
        return UNUSABLE if self._some_file_unusable else SOME_REJECTED if self.rejected else 0

    def records(
        self, sources: Sequence[str], convert: Callable[[Fields, str], T | Skip]
    ) -> Iterator[T]:
        """An unusable file costs no other; it raises only if all of them are."""
        unusable = 0
        for source in sources:
            try:
                yield from self._records_of(source, convert)
            except StimmungError as error:
                unusable += 1
                if unusable == len(sources):
                    raise
                self._some_file_unusable = True
                print(f"stimmung: {error}", file=sys.stderr)

    def _records_of(self, source: str, convert: Callable[[Fields, str], T | Skip]) -> Iterator[T]:
        rejected_before, any_read = self.rejected, False
        for record in read(source, convert, self.options):
            if isinstance(record, Reject):
                self.rejected += 1
                print(record, file=sys.stderr)
                continue
            any_read = True
            if isinstance(record, Skip):
                self.skipped[record.reason] += 1
            else:
                yield record
        self._some_file_unusable |= self.rejected > rejected_before and not any_read

    def batches(
        self,
        sources: Sequence[str],
        convert: Callable[[Fields, str], T | Skip],
        size: int = BATCH_SIZE,
    ) -> Iterator[list[T]]:
        """From a pipe, a batch is what has arrived, and may be empty."""
        all_there = all(source != STDIN and Path(source).is_file() for source in sources)
        return (batches if all_there else live_batches)(self.records(sources, convert), size)


@contextmanager
def progress(doing: str, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields a function that adds to a count on the terminal, if standard error is one."""
    if not (shown and sys.stderr.isatty()):
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task, total = display.add_task(doing, total=None), 0

        def advance(count: int) -> None:
            nonlocal total
            total += count
            display.update(task, description=f"{doing}: {total:,}")

        yield advance
