"""What to run: each method as given, and once more for each single change that is asked for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any, Final, NamedTuple

from stimmung.models.methods import Method
from stimmung.schemas.decoding import Example
from stimmung.schemas.messages import encode
from stimmung.schemas.readers.lexicons import Entry

# The thesis adds this many weakly labelled posts of each label.
FULL_WEAK_SIZE: Final = 59_000
WEAK: Final = "weak supervision"


def digest_of(data: object) -> str:
    return blake2b(encode(data), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Corpus:
    name: str
    lang: str
    train: Sequence[Example]
    dev: Sequence[Example]
    test: Sequence[Example]

    @cached_property
    def digest(self) -> str:
        """Not of ids, which may derive from where the files are."""
        splits = self.train, self.dev, self.test
        return digest_of(
            [[(one.post.text, one.post.meta, one.label) for one in split] for split in splits]
        )


class Trial(NamedTuple):
    """`variant` names the change, and is empty for the method as given."""

    method: Method
    variant: str
    parameters: Mapping[str, Any]
    extra_posts: Sequence[Example] = ()


@dataclass(frozen=True)
class Experiments:
    """`weak` posts are balanced, and join the training posts of the methods that learn features."""

    without: Sequence[str] = ()
    classifiers: Sequence[str] = ()
    lexicons: Mapping[str, list[Entry]] = field(default_factory=dict)
    weak: Sequence[Example] = ()


def trials_of(
    method: Method, given: Mapping[str, Any], experiments: Experiments
) -> Iterator[Trial]:
    """A change that means nothing to the method makes no trial."""
    own = {name: value for name, value in given.items() if name in method.options}
    yield Trial(method, "", own)
    for part in method.parts:
        if part in experiments.without:
            yield Trial(method, f"without {part}", own | {"without": (part,)})
    if "classifier" in method.options:
        for classifier in experiments.classifiers:
            if classifier != "svm":
                yield Trial(method, f"with {classifier}", own | {"classifier": classifier})
    if "lexicon" in method.options:
        for name, entries in experiments.lexicons.items():
            yield Trial(method, f"with lexicon {name}", own | {"lexicon": [entries]})
    if experiments.weak and method.family.name != "lexicon":
        is_small = len(experiments.weak) < 3 * FULL_WEAK_SIZE
        yield Trial(method, WEAK + ", scaled down" * is_small, own, experiments.weak)
