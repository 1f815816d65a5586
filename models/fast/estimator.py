"""The `fast` method as a scikit-learn estimator."""

import logging
from collections.abc import Iterable, Sequence
from typing import Self

from stimmung.models.estimator import Classifier, Labelled
from stimmung.models.fast.model import FastModel
from stimmung.models.fast.training import TrainingSet
from stimmung.models.metrics import scores
from stimmung.models.text.language import Language
from stimmung.schemas.messages import Post

log = logging.getLogger(__name__)

C_GRID = (0.5, 1.0, 2.0, 4.0, 8.0)
# A smaller C does better on new topics, so a larger one has to win by more than this.
_NOISE = 0.005


class FastClassifier(Classifier):
    """Logistic regression on words, word pairs, character n-grams and lexicon scores.

    Parameters
    ----------
    lang
        "de" or "en", whose normalizer and lexicon are used; or a `Language` of your own.
    C
        The inverse strength of regularization. With `dev`, the best of `C_GRID` takes its place.

    Examples
    --------
    >>> texts = ["great day", "awful day", "a day", "great fun", "awful mess", "a bus"]
    >>> classifier = FastClassifier("en").fit(texts, ["positive", "negative", "neutral"] * 2)
    >>> classifier.predict(["great bus"]).tolist()
    ['positive']
    """

    method = "fast"

    def __init__(self, lang: str | Language = "de", C: float = 1.0) -> None:  # noqa: N803
        self.lang = lang
        self.C = C

    def fit(
        self,
        texts: Iterable[str | Post],
        y: Iterable[str],
        sample_weight: Sequence[float] | None = None,
        *,
        dev: Iterable[tuple[str | Post, str]] = (),
    ) -> Self:
        return self._fit(texts, y, dev, weights=sample_weight)

    def _train(
        self,
        language: Language,
        train: Labelled,
        dev: Labelled,
        weights: Sequence[float] | None = None,
    ) -> FastModel:
        training_set = TrainingSet(language, [post.text for post in train.posts])
        if not dev.posts:
            return training_set.fit(train.labels, self.C, weights)
        trials = []
        for c in C_GRID:
            model = training_set.fit(train.labels, c, weights)
            result = scores(zip(dev.labels, model.evidence_on(dev.posts).labels(), strict=True))
            f1 = f"macro-F1 {result.macro_f1:.3f}, micro-F1 {result.micro_f1:.3f}"
            log.info("C=%g: %s on %s development posts", c, f1, f"{result.count:,}")
            trials.append((result.macro_f1, c, model))
        good_enough = max(f1 for f1, _, _ in trials) - _NOISE
        _, c, model = next(trial for trial in trials if trial[0] >= good_enough)
        log.info("Chose C=%g.", c)
        return model
