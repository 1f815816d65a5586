"""The embedded runner: the stages as function calls, with no servers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from stimmung.models.folders import Models
from stimmung.schemas.messages import Deletion, Feedback, LabelledPost, Post
from stimmung.streams import stages
from stimmung.streams.learner import DEFAULT_WINDOW, Fate, Learner, Quality, read_quality
from stimmung.streams.learner.mixing import mixed
from stimmung.streams.learner.report import ModelReport, reports_on
from stimmung.streams.stores import sqlite
from stimmung.streams.stores.base import Store
from stimmung.streams.versions import ServedModels


def served_models(models: Models, state: Path) -> ServedModels:
    """With what a state folder has learned, if there is one. None is made."""
    if not (state / sqlite.FILE).exists():
        return ServedModels(models)
    return Pipeline(models, sqlite.SqliteStore(state)).served


def label(
    messages: Iterable[Post | Deletion], served: ServedModels
) -> list[LabelledPost | Deletion]:
    """Run all stages with the newest model versions. Nothing is written."""
    outputs = label_without_metaphors(messages, served)
    stages.tag_metaphors(outputs, served.models)
    return outputs


def label_without_metaphors(
    messages: Iterable[Post | Deletion], served: ServedModels
) -> list[LabelledPost | Deletion]:
    models = served.models
    drafts = stages.score(stages.normalize(messages, models), models)
    served.refresh(list(drafts.groups))
    return stages.classify(drafts, served)


class Pipeline:
    """The stages and the learner on one store."""

    def __init__(self, models: Models, store: Store, window: int = DEFAULT_WINDOW) -> None:
        self.served = ServedModels(models, store)
        self.store = store
        self.learner = Learner(models, store, window)
        self.learner.catch_up()

    def process(self, messages: Sequence[Post | Deletion]) -> list[LabelledPost | Deletion]:
        """Label posts, and remember them for the feedback that may follow."""
        outputs = label(messages, self.served)
        if outputs:
            self.learner.update(outputs)
        return outputs

    def learn(self, feedback: Sequence[Feedback]) -> Counter[Fate]:
        return self.learner.update(mixed(feedback)) if feedback else Counter()

    def quality(self) -> Quality | None:
        return read_quality(self.store)

    def reports(self) -> list[ModelReport]:
        return reports_on(self.store, self.served.models)
