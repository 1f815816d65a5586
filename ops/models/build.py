"""Rebuilds the shipped models: `make models CORPORA=folder`.

Reads only the training and development splits of the corpora whose licences allow shipping.
"""

import argparse
import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frames import framed_words
from languages import build_language

from stimmung.models import folders
from stimmung.models.fast.estimator import FastClassifier
from stimmung.schemas.decoding import EXAMPLES, POSTS, Example, Target
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import Label, Post
from stimmung.schemas.readers import Reject, Unusable, read


@dataclass(frozen=True)
class Recipe:
    corpora: tuple[str, ...]
    unlabelled: tuple[str, ...]
    # What a synthetic post counts for beside a real one.
    frame_weight: float


RECIPES = {
    "de": Recipe(("potts", "sb10k"), ("unlabelled/de-2018.jsonl",), frame_weight=0.3),
    "en": Recipe(("tweeteval",), (), frame_weight=1.0),
}


def records(file: Path, target: Target[Any]) -> Iterator[object]:
    for record in read(file, target):
        if isinstance(record, Reject | Unusable):
            raise StimmungError(str(record))
        yield record


def split(root: Path, recipe: Recipe, name: str) -> list[tuple[str, Label]]:
    examples = []
    for corpus in recipe.corpora:
        for record in records(root / corpus / f"{name}.jsonl", EXAMPLES):
            if isinstance(record, Example):
                examples.append((record.post.text, record.label))
    return examples


def build(lang: str, root: Path) -> None:
    recipe = RECIPES[lang]
    train = split(root, recipe, "train")
    posts = [post for name in recipe.unlabelled for post in records(root / name, POSTS)]
    unlabelled = [post.text for post in posts if isinstance(post, Post)]
    language = build_language(lang, [text for text, _ in train] + unlabelled)
    frames = framed_words(language)
    texts, labels = zip(*train, *frames, strict=True)
    weights = [1.0] * len(train) + [recipe.frame_weight] * len(frames)
    dev = split(root, recipe, "dev")
    FastClassifier(language).fit(texts, labels, weights, dev=dev).save(folders.shipped(lang))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="holds potts/, sb10k/, tweeteval/, unlabelled/")
    parser.add_argument("--lang", choices=RECIPES, action="append")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        for code in arguments.lang or RECIPES:
            build(code, arguments.corpora)
    except StimmungError as error:
        sys.exit(str(error))
