"""Writes a checkpoint so that an interruption leaves the former one whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(checkpoint: Path) -> Iterator[BinaryIO]:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_name(f"{checkpoint.name}.partial")
    with partial.open("wb") as file:
        yield file
    partial.replace(checkpoint)
