"""The three stages, each a function from a batch to a batch. Both runners call these."""

from collections.abc import Iterable, Sequence

from msgspec.structs import asdict, replace

from stimmung.models.folders import Models
from stimmung.models.text.detection import detect
from stimmung.models.text.lexicon import lexicon_score
from stimmung.models.text.pieces import is_blank
from stimmung.schemas.documents import Draft
from stimmung.schemas.messages import Deletion, LabelledPost, Post
from stimmung.streams.versions import ServedModels


def normalize(messages: Iterable[Post | Deletion], models: Models) -> list[Draft]:
    """Settle each post's language, and cut its text into tokens."""
    drafts = []
    for message in messages:
        if isinstance(message, Deletion):
            drafts.append(Draft(deletion=message))
        elif is_blank(message.text):
            drafts.append(Draft(message, reason="no_text"))
        else:
            lang = message.lang or language_of(message.text, models)
            post = message if message.lang else replace(message, lang=lang)
            document = models[lang].language.normalize(post.text) if lang in models else None
            drafts.append(Draft(post, document))
    return drafts


def score(drafts: list[Draft], models: Models) -> list[Draft]:
    """Add the lexicon's hits, starting from the text where another normalizer was at work."""
    for draft in drafts:
        if draft.post and (lang := _supported_language(draft, models)):
            draft.document = models[lang].language.analyze(draft.post.text, draft.document)
    return drafts


def classify(drafts: list[Draft], served: ServedModels) -> list[LabelledPost | Deletion]:
    """One output for each draft, in order."""
    by_language: dict[str, list[int]] = {}
    for index, draft in enumerate(score(drafts, served.models)):
        if lang := _supported_language(draft, served.models):
            by_language.setdefault(lang, []).append(index)
    labelled: dict[int, LabelledPost] = {}
    for lang, indexes in by_language.items():
        posts = _label([drafts[index] for index in indexes], lang, served)
        labelled.update(zip(indexes, posts, strict=True))
    return [
        draft.deletion or labelled.get(index) or _unlabelled(draft)
        for index, draft in enumerate(drafts)
    ]


def language_of(text: str, models: Models) -> str:
    return detect(text, {lang: models[lang].language for lang in models.languages})


def _supported_language(draft: Draft, models: Models) -> str | None:
    """None for whatever gets no label."""
    post = draft.post
    return post.lang if post and post.lang in models and not draft.reason else None


def _label(drafts: Sequence[Draft], lang: str, served: ServedModels) -> list[LabelledPost]:
    posts = [draft.post for draft in drafts if draft.post]
    documents = [draft.document for draft in drafts if draft.document]
    evidence, version = served.predict(lang, documents)
    columns = evidence.labels(), evidence.probabilities().round(6).tolist(), evidence.terms()
    return [
        LabelledPost(
            id=post.id,
            text=post.text,
            revision=post.revision,
            created_at=post.created_at,
            lang=lang,
            source=post.source,
            meta=post.meta,
            label=label,
            probabilities={"negative": negative, "neutral": neutral, "positive": positive},
            lexicon_score=round(lexicon_score(document.hits or ()), 4),
            terms=terms,
            model=version,
        )
        for post, document, label, (negative, neutral, positive), terms in zip(
            posts, documents, *columns, strict=True
        )
    ]


def _unlabelled(draft: Draft) -> LabelledPost:
    return LabelledPost(
        **asdict(draft.message),
        label=None,
        reason=draft.reason or "unsupported_language",
        probabilities=None,
        lexicon_score=None,
        terms=[],
        model=None,
    )
