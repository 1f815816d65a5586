"""What every model's folder has: a manifest, and a way of being replaced that loses nothing."""

import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import msgspec

from stimmung.models.base import GRAPH_FILE, SETTINGS_FILE, TENSORS_FILE, TOKENIZER_FILE
from stimmung.schemas.errors import StimmungError, excerpt

Task = Literal["sentiment", "metaphors"]

_FILE = "model.json"
_USES = {
    "sentiment": "a sentiment model, not a metaphor tagger from `stimmung metaphor train`",
    "metaphors": "a metaphor tagger, which is for --metaphor-model and `stimmung metaphor`",
}


class Manifest(msgspec.Struct, omit_defaults=True):
    format: int
    method: str
    lang: str
    task: Task = "sentiment"


@contextmanager
def opening(folder: Path, task: Task, newest: int, methods: Collection[str]) -> Iterator[Manifest]:
    """A missing or damaged file within is named as the folder's fault."""
    try:
        manifest = _read(folder)
        if manifest.task != task:
            raise StimmungError(f"{folder} holds {_USES[manifest.task]}")
        if manifest.format > newest or manifest.method not in methods:
            raise StimmungError(
                f"{folder}: a {excerpt(manifest.method)} model in format {manifest.format} "
                "needs a newer Stimmung"
            )
        yield manifest
    except OSError as error:
        cause = f"{Path(error.filename or '').name}: {error.strerror}"
        raise StimmungError(f"{folder} is not a model folder ({cause})") from None
    except (ValueError, KeyError, EOFError, BadZipFile, zlib.error, msgspec.DecodeError) as error:
        raise StimmungError(f"{folder}: the model is damaged ({error})") from None


def check_destination(folder: Path, task: Task = "sentiment") -> None:
    """A model may replace one for the same task, but must not land among other files."""
    if folder.is_file() or (any(folder.glob("*")) and not (folder / _FILE).exists()):
        raise StimmungError(f"{folder} exists and is not a model; choose a new or empty folder")
    with suppress(OSError, msgspec.DecodeError):
        if (other := _read(folder).task) != task:
            raise StimmungError(f"{folder} holds a model for {other}; choose another folder")


@contextmanager
def saving(folder: Path, manifest: Manifest) -> Iterator[Path]:
    """Yields a folder aside to write into, so that a full disk leaves the former model whole."""
    check_destination(folder, manifest.task)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        yield Path(scratch)
        (Path(scratch) / _FILE).write_bytes(msgspec.json.encode(manifest) + b"\n")
        for name in SETTINGS_FILE, GRAPH_FILE, TOKENIZER_FILE, TENSORS_FILE:
            (folder / name).unlink(missing_ok=True)
        for file in list(Path(scratch).iterdir()):
            shutil.move(file, folder / file.name)


def _read(folder: Path) -> Manifest:
    return msgspec.json.decode((folder / _FILE).read_bytes(), type=Manifest)
