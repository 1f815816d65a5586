"""The registry of methods. It imports none of them, so that commands start quickly."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from stimmung.schemas.errors import StimmungError, excerpt

if TYPE_CHECKING:
    from stimmung.models.base import Model
    from stimmung.models.estimator import Classifier

CLASSIFIERS: Final = ("svm", "naive-bayes", "logistic")


class Family(NamedTuple):
    """Where its estimators and its model are."""

    estimators: str
    model: str


class Method(NamedTuple):
    """`parts` can be left out. `options` are those of its estimator's parameters that it uses."""

    name: str
    family: Family
    class_name: str
    paper: str
    idea: str
    needs: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    @property
    def is_pretrained(self) -> bool:
        """It downloads an encoder and trains for long, so it runs only where it is named."""
        return "encoder" in self.options

    @property
    def learns_features(self) -> bool:
        return self.family is not _RULES

    def check_parts(self, parts: Iterable[str]) -> None:
        if unknown := set(parts) - set(self.parts):
            only = f", only {', '.join(self.parts)}" if self.parts else ""
            raise StimmungError(f"{self.name} has no part {excerpt(min(unknown))}{only}")

    def estimator(self, **parameters: Any) -> "Classifier":
        """A new scikit-learn estimator of this method."""
        kind: type[Classifier] = resolve_name(f"{self.family.estimators}:{self.class_name}")
        return kind(**parameters)

    def model_type(self) -> "type[Model]":
        kind: type[Model] = resolve_name(self.family.model)
        return kind


_FAST = Family("stimmung.models.fast.estimator", "stimmung.models.fast.model:FastModel")
_RULES = Family("stimmung.models.rules.estimators", "stimmung.models.rules.model:RuleModel")
_FEATURES = Family(
    "stimmung.models.features.estimators",
    "stimmung.models.features.model:FeatureModel",
)
_TRANSFORMER = Family(
    "stimmung.models.transformer.estimator",
    "stimmung.models.transformer.model:TransformerModel",
)
_TAGGED = "lemmas", "tags", "lexicon"
_RULE_OPTIONS = "lexicon", "analysis"
_LINEAR_OPTIONS = "classifier", "search", "analysis"
_LEXICON_GROUPS = "manual-lexicons", "automatic-lexicons"

METHODS: Final = {
    method.name: method
    for method in (
        Method(
            "fast",
            _FAST,
            "FastClassifier",
            "Stimmung's own",
            "logistic regression on hashed n-grams and lexicon scores",
            options=("teacher", "unlabelled", "variations"),
        ),
        Method(
            "hu-liu",
            _RULES,
            "HuLiuClassifier",
            "Hu and Liu 2004",
            "the sum of the terms' scores",
            needs=_TAGGED,
            parts=("negation", "normalization"),
            options=_RULE_OPTIONS,
        ),
        Method(
            "taboada",
            _RULES,
            "TaboadaClassifier",
            "Taboada et al. 2011",
            "scores changed by intensifiers, negation and irrealis",
            needs=_TAGGED,
            parts=("negation", "intensification", "modifiers", "normalization"),
            options=_RULE_OPTIONS,
        ),
        Method(
            "musto",
            _RULES,
            "MustoClassifier",
            "Musto et al. 2014",
            "the sum of the phrases' mean scores",
            needs=_TAGGED,
            parts=("negation", "normalization"),
            options=_RULE_OPTIONS,
        ),
        Method(
            "jurek",
            _RULES,
            "JurekClassifier",
            "Jurek et al. 2015",
            "the stronger polarity, by conditional probabilities",
            needs=(*_TAGGED, "probabilities"),
            parts=("negation", "intensification", "normalization"),
            options=_RULE_OPTIONS,
        ),
        Method(
            "kolchyna",
            _RULES,
            "KolchynaClassifier",
            "Kolchyna et al. 2015",
            "nearest neighbours on the mean score",
            needs=(*_TAGGED, "probabilities"),
            parts=("negation", "normalization"),
            options=_RULE_OPTIONS,
        ),
        Method(
            "gamon",
            _FEATURES,
            "GamonClassifier",
            "Gamon 2004",
            "tag trigrams and the shape of the parse",
            needs=("lemmas", "tags", "parses"),
            parts=("constituents", "tags", "normalization"),
            options=_LINEAR_OPTIONS,
        ),
        Method(
            "mohammad",
            _FEATURES,
            "MohammadClassifier",
            "Mohammad et al. 2013",
            "character and token n-grams, style and lexicon scores",
            needs=_TAGGED,
            parts=("characters", "tokens", "tags", *_LEXICON_GROUPS, "normalization"),
            options=("lexicon", "auto_lexicon", *_LINEAR_OPTIONS),
        ),
        Method(
            "guenther",
            _FEATURES,
            "GuentherClassifier",
            "Günther et al. 2014",
            "weighted words and pairs, learned with dropout",
            needs=_TAGGED,
            parts=("tokens", *_LEXICON_GROUPS, "normalization"),
            options=("lexicon", "auto_lexicon", *_LINEAR_OPTIONS),
        ),
        Method(
            "transformer",
            _TRANSFORMER,
            "TransformerClassifier",
            "Devlin et al. 2019",
            "a pretrained encoder, fine-tuned, and served as quantized ONNX",
            needs=("encoder",),
            options=("encoder", "epochs", "learning_rate", "sample", "seed", "also"),
        ),
    )
}
PARTS: Final = tuple(dict.fromkeys(part for one in METHODS.values() for part in one.parts))
