"""The `fast` method as a scikit-learn estimator."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from stimmung.models import folders
from stimmung.models.arrays import Floats
from stimmung.models.evidence import Evidence
from stimmung.models.fast.model import FastModel
from stimmung.models.fast.training import TrainingSet
from stimmung.models.metrics import Scores, scores
from stimmung.models.text.language import Language
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import LABELS, Label
from stimmung.schemas.spellings import parse_label

C_GRID = (0.5, 1.0, 2.0, 4.0, 8.0)
# A smaller C does better on new topics, so a larger one has to win by more than this.
_NOISE = 0.005


class FastClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression on words, word pairs, character n-grams and lexicon scores.

    Parameters
    ----------
    lang
        "de" or "en", whose normalizer and lexicon are used; or a `Language` of your own.
    C
        The inverse strength of regularization.

    Examples
    --------
    >>> texts = ["great day", "awful day", "a day", "great fun", "awful mess", "a bus"]
    >>> classifier = FastClassifier("en").fit(texts, ["positive", "negative", "neutral"] * 2)
    >>> classifier.predict(["great bus"]).tolist()
    ['positive']
    """

    def __init__(self, lang: str | Language = "de", C: float = 1.0) -> None:  # noqa: N803
        self.lang = lang
        self.C = C

    def fit(
        self, texts: Iterable[str], y: Iterable[str], sample_weight: Sequence[float] | None = None
    ) -> Self:
        labels = _all_three(y)
        return self._use(self._training_set(texts).fit(labels, self.C, sample_weight))

    def tune(
        self,
        texts: Iterable[str],
        y: Iterable[str],
        dev: Sequence[tuple[str, Label]],
        sample_weight: Sequence[float] | None = None,
        report: Callable[[float, Scores], None] = lambda c, result: None,
    ) -> Self:
        """Fit with each of `C_GRID`, and choose among them by macro-F1 on `dev`."""
        labels = _all_three(y)
        training_set = self._training_set(texts)
        dev_texts, gold = zip(*dev, strict=True)
        trials = []
        for c in C_GRID:
            self._use(training_set.fit(labels, c, sample_weight))
            result = scores(zip(gold, self._evidence(dev_texts).labels(), strict=True))
            report(c, result)
            trials.append((result.macro_f1, c, self.model_))
        good_enough = max(f1 for f1, _, _ in trials) - _NOISE
        _, self.C, model = next(trial for trial in trials if trial[0] >= good_enough)
        return self._use(model)

    def predict(self, texts: Iterable[str]) -> NDArray[np.str_]:
        return np.array(self._evidence(texts).labels())

    def predict_proba(self, texts: Iterable[str]) -> Floats:
        return self._evidence(texts).probabilities()

    def save(self, folder: str | Path) -> None:
        check_is_fitted(self)
        folders.save(self.model_, Path(folder))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        model = folders.load(Path(folder))
        return cls(model.language.code)._use(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _training_set(self, texts: Iterable[str]) -> TrainingSet:
        language = self.lang
        if isinstance(language, str):
            language = Language.load(folders.shipped(language))
        return TrainingSet(language, list(texts))

    def _use(self, model: FastModel) -> Self:
        self.model_ = model
        self.classes_ = np.array(LABELS)
        return self

    def _evidence(self, texts: Iterable[str]) -> Evidence:
        check_is_fitted(self)
        if isinstance(texts, str):
            raise TypeError("expected a list of texts, not one text")
        return self.model_.predict(self.model_.language.analyze(list(texts)))


def _all_three(y: Iterable[str]) -> list[Label]:
    labels = [parse_label(label) for label in y]
    if missing := [label for label in LABELS if label not in labels]:
        raise StimmungError(f"no post is labelled {missing[0]}; training needs all three labels")
    return labels
