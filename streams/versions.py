"""Model versions: the learner publishes them to the store, and classifiers pick them up."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Final, Literal

from msgspec import Struct

from stimmung.models.base import Model
from stimmung.models.cascade import Cascade
from stimmung.models.evidence import Evidence
from stimmung.models.folders import Models
from stimmung.models.online.adaptation import Adaptation
from stimmung.models.online.challenger import Challenger
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import ModelVersion, Post
from stimmung.streams.history.counts import note_model_change
from stimmung.streams.stores.base import STATE, Store, Transaction, read_value

STATE_FORMAT: Final = 2
KEPT_VERSIONS: Final = 50
_KEPT_IN_FORMAT_1 = 20

Cause = Literal["base", "promoted", "overruled", "restored", "relearned", "unguarded"]
# Runs of gold labels, each as the number before its first and that of its last.
Spans = list[tuple[int, int]]


class UnknownVersionError(StimmungError):
    pass


class Served(Struct, omit_defaults=True):
    """The version that classifiers should use. The time tells it from one of an emptied store."""

    version: int
    published_at: datetime
    pinned: bool = False


class Version(Struct):
    """It has learned `labels` labels: those numbered up to `through` that were not set aside."""

    number: int
    cause: Cause
    reason: str
    published_at: datetime | None = None
    labels: int = 0
    through: int = 0
    set_aside: Spans = []

    def has_learned(self, number: int) -> bool:
        return number <= self.through and not is_in(self.set_aside, number)


def is_in(spans: Spans, number: int) -> bool:
    return any(after < number <= last for after, last in spans)


def served_key(base: Model) -> str:
    return f"served:{base.language.code}:{base.name}"


def version_key(base: Model, version: int) -> str:
    return f"version:{base.language.code}:{base.name}:{version}"


def challenger_key(base: Model) -> str:
    return f"challenger:{base.language.code}:{base.name}"


def labels_before_guard(transaction: Transaction, base: Model) -> int:
    """In format 1, every label was learned and served. This counts them, and their changes."""
    return transaction.get(STATE, f"{challenger_key(base)}:seen", int) or 0


class Catalogue:
    """A base model's kept versions, oldest first. Version 0 is the base model itself."""

    def __init__(self, transaction: Transaction, base: Model) -> None:
        self._transaction = transaction
        self._base = base
        self._key = f"versions:{base.language.code}:{base.name}"
        self._weights: dict[int, Adaptation] = {}
        served = transaction.get(STATE, served_key(base), Served)
        self.served, self.is_pinned = (served.version, served.pinned) if served else (0, False)
        listed = transaction.get(STATE, self._key, list[Version]) or []
        self.versions = [Version(0, "base", "The base model, which never changes."), *listed]
        for number in range(max(self.newest, self.served - _KEPT_IN_FORMAT_1), self.served):
            through, reason = labels_before_guard(transaction, base), "Served without a check."
            labels = through if number + 1 == self.served else 0
            self.versions.append(Version(number + 1, "unguarded", reason, None, labels, through))

    @property
    def newest(self) -> int:
        return self.versions[-1].number

    def get(self, number: int) -> Version:
        for version in self.versions:
            if version.number == number:
                return version
        raise UnknownVersionError(
            f"{self._base.name} has no version {number}; `stimmung models list` shows those kept"
        )

    def weights(self, number: int) -> Adaptation | None:
        if self.get(number).number and number not in self._weights:
            snapshot = self._transaction.get_bytes(STATE, version_key(self._base, number))
            if snapshot is None:
                raise StimmungError(f"the stored state is damaged: version {number} is missing")
            self._weights = {number: Adaptation.from_bytes(snapshot)}
        return self._weights.get(number)

    def publish(
        self,
        weights: Adaptation,
        cause: Cause,
        reason: str,
        labels: int,
        through: int,
        aside: Spans,
    ) -> None:
        """Serve it as the newest version, which ends a pin."""
        number = self.newest + 1
        self.versions.append(
            Version(number, cause, reason, datetime.now(UTC), labels, through, aside)
        )
        self._transaction.put_bytes(STATE, version_key(self._base, number), weights.to_bytes())
        self._weights = {number: weights}
        while len(self.versions) > KEPT_VERSIONS + 1:
            self._transaction.delete(STATE, version_key(self._base, self.versions.pop(1).number))
        self.pin(None)

    def restore(self, number: int) -> None:
        version, weights = self.get(number), self.weights(number) or Challenger().adaptation()
        reason = f"An operator restored version {number}."
        self.publish(
            weights, "restored", reason, version.labels, version.through, version.set_aside
        )

    def pin(self, number: int | None) -> None:
        """Serve it until further notice. With None, serve the newest again."""
        former, self.is_pinned = self.served, number is not None
        self.served = self.newest if number is None else self.get(number).number
        if self.served != former:
            note_model_change(self._transaction, self._base.language.code, self.served)
        served = Served(self.served, datetime.now(UTC), self.is_pinned)
        self._transaction.put(STATE, served_key(self._base), served)
        self._transaction.put(STATE, self._key, self.versions[1:])


def check_format(store: Store) -> None:
    if (found := read_value(store, "format", int) or STATE_FORMAT) > STATE_FORMAT:
        raise StimmungError(f"the stored state is in format {found} and needs a newer Stimmung")


class ServedModels:
    """The base models, each with the version that was last seen in the store."""

    def __init__(self, models: Models, store: Store | None = None) -> None:
        self.models = models
        self.cascade = Cascade(models.escalation) if models.escalation else None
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
            if served and served.version == 0:
                self._current.pop(lang, None)
            elif served and served != self._current.get(lang, (None,))[0]:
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

    def model(self, lang: str) -> Model:
        """The served version as a model of its own."""
        base = self.models[lang]
        if lang not in self._current:
            return base
        return replace(base, adaptations=(*base.adaptations, self._current[lang][1]))

    def predict(
        self, lang: str, batch: TokenBatch, posts: Sequence[Post]
    ) -> tuple[Evidence, ModelVersion]:
        base = self.models[lang]
        return self._adapted(lang, base, base.predict(batch, posts))

    def predict_accurately(self, lang: str, posts: Sequence[Post]) -> tuple[Evidence, ModelVersion]:
        """What feedback has taught holds for the accurate model's answers too."""
        accurate = self.models.accurate[lang]
        return self._adapted(lang, accurate, accurate.evidence_on(posts))

    def _adapted(self, lang: str, base: Model, evidence: Evidence) -> tuple[Evidence, ModelVersion]:
        if (current := self._current.get(lang)) is None:
            return evidence, ModelVersion(base.name, 0)
        served, adaptation = current
        return adaptation.apply(evidence), ModelVersion(base.name, served.version)
