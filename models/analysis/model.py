"""The part of a model that all methods on analysed posts share."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar

import msgspec
import numpy as np
from msgspec import structs

from stimmung.models.analysis.analyst import Analyst, Reading
from stimmung.models.analysis.message import Message
from stimmung.models.analysis.words import spelling
from stimmung.models.arrays import Bools, Floats
from stimmung.models.base import SETTINGS_FILE, UNKNOWN, Arrays, Hideable, Model
from stimmung.models.evidence import Evidence
from stimmung.models.text.language import Language
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.messages import LABELS, Post


class Settings(msgspec.Struct):
    method: str
    reading: Reading
    without: frozenset[str]


S = TypeVar("S", bound=Settings)


class Verdict(NamedTuple):
    """A message's logits, and a row for each word with its part in them."""

    logits: Floats
    by_word: Floats


@dataclass(eq=False)
class AnalysedModel(Model, Generic[S]):
    settings_type: ClassVar[type[Settings]]

    settings: S

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def reads_text(self) -> bool:
        return self.settings.reading.source != "corpus"

    @cached_property
    def analyst(self) -> Analyst:
        return Analyst(self.language, self.settings.reading)

    def check_needs(self) -> None:
        self.analyst.check_needs()

    def hideable(self, post: Post) -> Hideable:
        """Hides lemmas. Tags and the tree stay as they are."""
        [message] = self.analyst.messages([post])
        lemmas = list(dict.fromkeys(word.lemma for word in message.words))
        hidden = dict.fromkeys(("lower", "lemma"), spelling(UNKNOWN)) | {"form": UNKNOWN}
        choices = [
            (lemmas.index(word.lemma), word, structs.replace(word, **hidden))
            for word in message.words
        ]

        def predict(masks: Bools) -> Evidence:
            variants = [
                replace(message, words=[word if kept[n] else gap for n, word, gap in choices])
                for kept in masks.tolist()
            ]
            batch = TokenBatch.of([[word.form for word in one.words] for one in variants])
            return self._adapted(self._evidence(batch, variants))

        forms = {word.lemma: word.form for word in reversed(message.words)}
        return Hideable([forms[lemma] for lemma in lemmas], predict)

    @abstractmethod
    def _verdict(self, message: Message) -> Verdict: ...

    def _predict(self, batch: TokenBatch, posts: Sequence[Post]) -> Evidence:
        return self._evidence(batch, self.analyst.messages(posts, batch))

    def _evidence(self, batch: TokenBatch, messages: Iterable[Message]) -> Evidence:
        """A word's part goes to the token that is spelled like it, which is what `terms` names."""
        logits = np.zeros((len(batch), len(LABELS)))
        by_token = np.zeros((len(batch.tokens), len(LABELS)))
        posts = zip(messages, batch.by_post(), batch.starts.tolist(), strict=True)
        for row, (message, tokens, start) in enumerate(posts):
            logits[row], by_word = self._verdict(message)
            places = defaultdict(list)
            for place, token in reversed(list(enumerate(tokens, start))):
                places[spelling(token)].append(place)
            for word, part in zip(message.words, by_word, strict=True):
                if places[word.lower]:
                    by_token[places[word.lower].pop()] = part
        return Evidence(batch, logits, by_token)

    def _settings(self) -> bytes:
        return msgspec.json.encode(self.settings, order="deterministic")

    @classmethod
    def _load(cls, folder: Path, language: Language, arrays: Arrays) -> Self:
        settings = msgspec.json.decode(
            (folder / SETTINGS_FILE).read_bytes(), type=cls.settings_type
        )
        return cls._of(language, settings, arrays)  # type: ignore[arg-type]

    @classmethod
    def _of(cls, language: Language, settings: S, arrays: Arrays) -> Self:
        return cls(language, settings)
