"""Model versions: the learner publishes them to the store, and classifiers pick them up."""

from collections.abc import Sequence
from datetime import datetime
from typing import Final

from msgspec import Struct

from stimmung.models.evidence import Evidence
from stimmung.models.fast.model import FastModel
from stimmung.models.folders import Models
from stimmung.models.online.adaptation import Adaptation
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import ModelVersion
from stimmung.streams.stores.base import STATE, Store, Transaction, read_value

STATE_FORMAT: Final = 1
KEPT_VERSIONS: Final = 20


class Served(Struct):
    """The version that classifiers should use. The time tells it from one of an emptied store."""

    version: int
    published_at: datetime


def served_key(base: FastModel) -> str:
    return f"served:{base.language.code}:{base.name}"


def version_key(base: FastModel, version: int) -> str:
    return f"version:{base.language.code}:{base.name}:{version}"


def next_version(transaction: Transaction, base: FastModel) -> ModelVersion:
    served = transaction.get(STATE, served_key(base), Served)
    return ModelVersion(base.name, served.version + 1 if served else 1)


def publish(
    transaction: Transaction, base: FastModel, adaptation: Adaptation, now: datetime
) -> None:
    version = next_version(transaction, base).version
    transaction.put_bytes(STATE, version_key(base, version), adaptation.to_bytes())
    transaction.delete(STATE, version_key(base, version - KEPT_VERSIONS))
    transaction.put(STATE, served_key(base), Served(version, now))


def check_format(store: Store) -> None:
    if (found := read_value(store, "format", int) or STATE_FORMAT) > STATE_FORMAT:
        raise StimmungError(f"the stored state is in format {found} and needs a newer Stimmung")


class ServedModels:
    """The base models, each with the version that was last seen in the store."""

    def __init__(self, models: Models, store: Store | None = None) -> None:
        self.models = models
        self._store = store
        self._current: dict[str, tuple[Served, Adaptation]] = {}
        if store:
            check_format(store)

    def refresh(self, languages: Sequence[str] | None = None) -> None:
        """Pick up new versions. Where the store has none, the last one stays in use."""
        if self._store is None:
            return
        for lang in self.models.languages if languages is None else languages:
            base = self.models[lang]
            served = read_value(self._store, served_key(base), Served)
            if served and served != self._current.get(lang, (None,))[0]:
                [snapshot] = self._store.read(STATE, [version_key(base, served.version)])
                if snapshot:
                    self._current[lang] = served, Adaptation.from_bytes(snapshot)

    def versions(self) -> dict[str, ModelVersion]:
        current = dict(self._current)
        return {
            lang: ModelVersion(
                self.models[lang].name, current[lang][0].version if lang in current else 0
            )
            for lang in self.models.languages
        }

    def predict(self, lang: str, batch: TokenBatch) -> tuple[Evidence, ModelVersion]:
        base = self.models[lang]
        evidence = base.predict(batch)
        if lang not in self._current:
            return evidence, ModelVersion(base.name, 0)
        served, adaptation = self._current[lang]
        return adaptation.apply(evidence), ModelVersion(base.name, served.version)
