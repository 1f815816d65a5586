from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from stimmung.cli import options
from stimmung.cli.intake import Intake, progress
from stimmung.schemas.decoding import EXAMPLES, Example
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.messages import Label

# Below this share, posts in a second language are strays; above it, the user has to choose.
_STRAY_SHARE = 0.2


@click.command()
@click.argument("method", type=click.Choice(["fast"]), metavar="METHOD")
@click.argument("files", nargs=-1, required=True, type=options.SOURCE)
@click.option("--dev", multiple=True, type=options.SOURCE, help="A corpus to tune on.")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The model's folder, for --model.",
)
@options.reading
def train(
    method: str, files: tuple[str, ...], dev: tuple[str, ...], output: Path, intake: Intake
) -> None:
    """Train a model for one language on labelled corpora.

    METHOD is `fast`. With --lang, posts that are tagged with another language are left out.
    """
    from stimmung.models import folders
    from stimmung.models.fast.estimator import FastClassifier
    from stimmung.models.metrics import Scores

    def report(c: float, result: Scores) -> None:
        f1 = f"macro-F1 {result.macro_f1:.3f}, micro-F1 {result.micro_f1:.3f}"
        click.echo(f"C={c:g}: {f1} on {result.count:,} development posts", err=True)

    folders.check_destination(output)
    chosen, intake.options = intake.options.lang, replace(intake.options, lang=None)
    with progress("Read") as advance:
        corpus = []
        for batch in intake.batches(files, EXAMPLES):
            corpus += batch
            advance(len(batch))
    if not corpus:
        raise StimmungError(f"{', '.join(files)}: no post with a gold label")
    lang = chosen or _main_language(corpus)
    texts, labels = zip(*_in_language(corpus, lang, files), strict=True)
    held_out = _in_language(list(intake.records(dev, EXAMPLES)), lang, dev) if dev else []

    if intake.exit_status == 2:
        raise StimmungError("a file is unusable, so nothing was trained")

    left_out = len(corpus) - len(texts)
    others = f", leaving out {left_out:,} in other languages" if left_out else ""
    click.echo(f"Training {method} on {len(texts):,} posts in {lang}{others}.", err=True)
    classifier = FastClassifier(lang)
    with progress("Training"):
        if held_out:
            classifier.tune(texts, labels, held_out, report=report)
        else:
            classifier.fit(texts, labels)
    classifier.save(output)
    click.echo(f"Saved {classifier.model_.name} (C={classifier.C:g}); use it with --model {output}")


def _main_language(corpus: Sequence[Example]) -> str:
    from stimmung.models.folders import Models

    models = Models()
    sample = corpus[:: len(corpus) // 1_000 + 1]
    counts = Counter(one.post.lang for one in sample if one.post.lang)
    counts.update(models.detector.detect([one.post.text for one in sample if not one.post.lang]))
    common = [lang for lang, count in counts.most_common() if count > _STRAY_SHARE * len(sample)]
    if len(common) != 1:
        found = ", ".join(
            f"{lang} {count / len(sample):.0%}" for lang, count in counts.most_common(3)
        )
        raise StimmungError(f"a model is for one language ({found}); choose it with --lang")
    return common[0]


def _in_language(
    corpus: Sequence[Example], lang: str, files: Sequence[str]
) -> list[tuple[str, Label]]:
    kept = [(one.post.text, one.label) for one in corpus if one.post.lang in (lang, None)]
    if not kept:
        raise StimmungError(f"{', '.join(files)}: no labelled post in the language {lang!r}")
    return kept
