"""The registry of metaphor methods. It imports none of them, so that commands start quickly."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Final, NamedTuple

if TYPE_CHECKING:
    from stimmung.models.metaphors.estimators import Estimator
    from stimmung.models.metaphors.tagger import Tagger

LANG: Final = "en"
MAX_WINDOW: Final = 21


class Method(NamedTuple):
    estimator_name: str
    tagger_name: str
    idea: str

    def estimator(self, **parameters: Any) -> "Estimator":
        kind: type[Estimator] = resolve_name(f"{__package__}.estimators:{self.estimator_name}")
        return kind(**parameters)

    def tagger_type(self) -> "type[Tagger]":
        kind: type[Tagger] = resolve_name(f"{__package__}.{self.tagger_name}")
        return kind


METHODS: Final = {
    "hmm": Method("HmmTagger", "hmm:Hmm", "counts of words and of label pairs, with Viterbi"),
    "naive-bayes": Method(
        "NaiveBayesTagger",
        "hybrid:Hybrid",
        "those word counts, and naive Bayes on a window of tags",
    ),
    "logistic": Method("LogisticTagger", "hybrid:Hybrid", "the same with logistic regression"),
    "crf": Method("CrfTagger", "crf:Crf", "a random field over words, lemmas, tags and neighbours"),
    "transformer": Method(
        "TransformerTagger", "transformer:Transformer", "a pretrained encoder, fine-tuned"
    ),
}
