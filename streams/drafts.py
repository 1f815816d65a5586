"""What the stages hand to each other: as arrays within a process, post by post on a topic."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

from stimmung.models.folders import Models
from stimmung.models.text.cleaning import is_blank
from stimmung.models.tokens import TokenBatch
from stimmung.schemas.documents import Document, Draft
from stimmung.schemas.messages import Deletion, Post


@dataclass
class Group:
    """The posts of one language: where they are among the messages, and their tokens."""

    indexes: list[int]
    tokens: TokenBatch


@dataclass
class Drafts:
    """Messages on their way. A post that is in no language's group gets no label."""

    messages: list[Post | Deletion]
    groups: dict[str, Group]

    def posts(self, group: Group) -> list[Post]:
        return cast(list[Post], [self.messages[index] for index in group.indexes])

    def split(self, models: Models) -> list[Draft]:
        documents: dict[int, Document] = {}
        for lang, group in self.groups.items():
            made = group.tokens.to_documents(models[lang].language.fingerprint)
            documents.update(zip(group.indexes, made, strict=True))
        return [
            Draft(message, documents.get(index), "no_text" if is_blank(message.text) else None)
            if isinstance(message, Post)
            else Draft(deletion=message)
            for index, message in enumerate(self.messages)
        ]

    @classmethod
    def join(cls, drafts: Sequence[Draft], models: Models) -> Self:
        """Where another normalizer or lexicon was at work, tokens are made again from the text."""
        indexes = defaultdict(list)
        for index, draft in enumerate(drafts):
            if draft.post and not draft.reason:
                indexes[draft.post.lang].append(index)
        joined = cls([draft.message for draft in drafts], {})
        for lang in filter(indexes.get, models.languages):
            language, some = models[lang].language, [drafts[index] for index in indexes[lang]]
            documents = [
                draft.document
                for draft in some
                if draft.document and draft.document.fingerprint == language.fingerprint
            ]
            if len(documents) == len(some):
                tokens = TokenBatch.from_documents(documents)
            else:
                tokens = language.normalize([draft.post.text for draft in some if draft.post])
            joined.groups[lang] = Group(indexes[lang], tokens)
        return joined
