import pytest

from stimmung.schemas.documents import Document, Draft
from stimmung.schemas.messages import Deletion, Post
from stimmung.streams import embedded, stages
from stimmung.streams.batching import batches, live_batches
from stimmung.streams.drafts import Drafts
from stimmung.streams.versions import ServedModels


def test_every_input_has_its_output_in_order(models):
    messages = [
        Post(id="1", text="I love it", meta={"k": 1}, source="s"),
        Deletion(id="2", deleted=True),
        Post(id="3", text=" \u200b\n", lang="fr"),
        Post(id="4", text="Furchtbar!", lang="de"),
        Post(id="5", text="I love it", lang="fr"),
    ]
    english, deletion, empty, german, french = embedded.label(messages, ServedModels(models))
    assert (english.label, english.lang, english.meta, english.source) == (
        "positive",
        "en",
        {"k": 1},
        "s",
    )
    assert deletion == messages[1]
    assert (empty.label, empty.reason) == (None, "no_text")
    assert (german.label, german.model.name) == ("negative", models["de"].name)
    assert german.lexicon_score < 0 < english.lexicon_score
    assert (french.label, french.reason, french.model) == (None, "unsupported_language", None)


@pytest.mark.parametrize("document", [None, Document("another normalizer", ["awful"], [])])
def test_the_classifier_recomputes_what_others_made(models, document):
    post, served = Post(id="1", text="wonderful", lang="en"), ServedModels(models)
    assert stages.classify(Drafts.join([Draft(post, document)], models), served) == embedded.label(
        [post], served
    )


def test_the_lexicon_feeds_the_classifier(models):
    post, served = Post(id="1", text="wonderful", lang="en"), ServedModels(models)
    [draft] = stages.score(stages.normalize([post], models), models).split(models)
    draft.document.hits[0].score = -5
    assert stages.classify(Drafts.join([draft], models), served)[0].label == "negative"


def test_batches_are_bounded_by_count_and_by_text():
    assert [len(batch) for batch in batches(range(5), 2)] == [2, 2, 1]
    assert [len(batch) for batch in batches([Post(text="a" * 100_000)] * 15)] == [10, 5]


def test_live_batches_deliver_what_came_before_an_error():
    def failing():
        yield from range(2500)
        raise OSError("gone")

    seen = []
    with pytest.raises(OSError, match="gone"):
        seen.extend(record for batch in live_batches(failing()) for record in batch)
    assert seen == list(range(2500))
