"""What the stages hand to each other. Not public: it may change with `PACK_FORMAT`."""

from typing import Final

from msgspec import Struct

from stimmung.schemas.messages import Deletion, Post, Reason

PACK_FORMAT: Final = 1


class Hit(Struct, array_like=True, gc=False):
    """A token that the lexicon knows, and its score after negation, intensity and contrast."""

    position: int
    score: float
    negator: int | None = None


class Document(Struct, array_like=True):
    """A text as a model sees it. `hits` is None until the lexicon scorer has run.

    The fingerprint names the normalizer and the lexicon that made it.
    """

    fingerprint: str
    tokens: list[str]
    hits: list[Hit] | None = None


class Draft(Struct, omit_defaults=True):
    """A post on its way to a label, or a deletion that travels in order with the posts."""

    post: Post | None = None
    document: Document | None = None
    reason: Reason | None = None
    deletion: Deletion | None = None

    def __post_init__(self) -> None:
        if (self.post is None) == (self.deletion is None):
            raise ValueError("expected either a post or a deletion")

    @property
    def message(self) -> Post | Deletion:
        message = self.post or self.deletion
        assert message is not None
        return message


class Pack(Struct):
    """One record of an inner topic: drafts whose ids fall into the same partition."""

    format: int
    drafts: list[Draft]
    # The timestamp of its oldest post on `raw`, or 0.
    since: int = 0
