"""A language's normalizer and lexicon scorer, which are saved with each model that uses them."""

from hashlib import blake2b
from pathlib import Path
from typing import Self

import msgspec

from stimmung.models.text.lexicon import Lexicon, LexiconScorer
from stimmung.models.text.normalizer import RULES_VERSION, Normalizer
from stimmung.models.text.vocabulary import Vocabulary
from stimmung.schemas.documents import Document

_FILE = "language.json"


class LanguageData(msgspec.Struct):
    code: str
    vocabulary: Vocabulary
    lexicon: Lexicon


class Language:
    def __init__(self, encoded: bytes) -> None:
        data = msgspec.json.decode(encoded, type=LanguageData)
        self.code = data.code
        self.normalizer = Normalizer(data.vocabulary)
        self.scorer = LexiconScorer(data.lexicon)
        self.digest = blake2b(encoded, digest_size=6).hexdigest()
        self.fingerprint = f"{RULES_VERSION}-{self.digest}"
        self._encoded = encoded

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls((folder / _FILE).read_bytes())

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(self._encoded)

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        # scikit-learn copies estimators between processes; the caches need not travel.
        return type(self), (self._encoded,)

    def normalize(self, text: str) -> Document:
        return Document(self.fingerprint, self.normalizer.tokens(text))

    def analyze(self, text: str, document: Document | None = None) -> Document:
        """The scored document of a text. Work already done by the same rules is not repeated."""
        if document is None or document.fingerprint != self.fingerprint:
            document = self.normalize(text)
        if document.hits is None:
            document.hits = self.scorer.hits(document.tokens)
        return document
