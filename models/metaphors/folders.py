"""A tagger on disk: a folder of JSON files, and a transformer's ONNX. Loading one runs no code."""

from pathlib import Path
from typing import Final

from stimmung.models import manifests
from stimmung.models.metaphors.methods import LANG, METHODS
from stimmung.models.metaphors.tagger import Tagger
from stimmung.schemas.errors import StimmungError, concerning

FORMAT: Final = 1


def load(folder: str | Path, *, for_raw_text: bool = True) -> Tagger:
    with manifests.opening(Path(folder), "metaphors", FORMAT, METHODS) as manifest:
        tagger = METHODS[manifest.method].tagger_type().load(Path(folder))
    with concerning(folder):
        if for_raw_text and not tagger.reads_text:
            raise StimmungError(
                "the tagger was trained on a corpus's own parts of speech, which raw text lacks; "
                "train it without --analysis corpus"
            )
        tagger.check_needs()
    return tagger


def save(tagger: Tagger, folder: str | Path) -> None:
    manifest = manifests.Manifest(FORMAT, tagger.method, LANG, "metaphors")
    with manifests.saving(Path(folder), manifest) as scratch:
        tagger.save(scratch)
