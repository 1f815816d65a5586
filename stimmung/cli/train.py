from pathlib import Path
from typing import Any

import click

from stimmung.cli import options
from stimmung.cli.corpora import Corpora
from stimmung.cli.intake import Intake, progress
from stimmung.cli.logs import show_log
from stimmung.cli.methods import method_options, parameters
from stimmung.models.methods import CLASSIFIERS, METHODS, PARTS


@click.command()
@click.argument("name", type=click.Choice(list(METHODS), case_sensitive=False), metavar="METHOD")
@click.argument("files", nargs=-1, required=True, type=options.SOURCE)
@click.option("--dev", multiple=True, type=options.SOURCE, help="A corpus to tune on.")
@click.option(
    "--also",
    multiple=True,
    type=options.SOURCE,
    help="For transformer: a corpus with other labelling habits, to learn from but not to follow.",
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The model's folder, for --model.",
)
@method_options
@click.option(
    "--classifier",
    type=click.Choice(CLASSIFIERS, case_sensitive=False),
    show_default="svm",
    help="For gamon, mohammad and guenther.",
)
@options.some_of(PARTS, "--without", metavar="PARTS", help="Rules or feature groups to leave out.")
@options.reading
def train(
    name: str,
    files: tuple[str, ...],
    dev: tuple[str, ...],
    also: tuple[str, ...],
    output: Path,
    without: tuple[str, ...],
    intake: Intake,
    **settings: Any,
) -> None:
    """Train a model for one language on labelled corpora.

    `stimmung methods` lists each METHOD and its parts. With --lang, posts that are tagged with
    another language are left out.
    """
    from stimmung.models import folders

    method = METHODS[name]
    method.check_parts(without)
    folders.check_destination(output)
    given = parameters(intake, also=also, **settings)
    for unused in sorted(given.keys() - set(method.options)):
        click.echo(f"{name} has no use for --{unused.replace('_', '-')}.", err=True)
        del given[unused]
    if without:
        given["without"] = without

    corpora = Corpora(intake)
    lang, examples = corpora.examples(files)
    held_out = corpora.examples(dev, lang)[1] if dev else []
    data = {}
    if others := [corpora.examples([file], lang)[1] for file in given.pop("also", ())]:
        data["also"] = [[(one.post, one.label) for one in corpus] for corpus in others]
    checkpoint = Path(f"{output.resolve()}.checkpoint")
    if method.is_pretrained:
        given["checkpoint"] = checkpoint
    click.echo(f"Training {name} on {len(examples):,} posts in {lang}.", err=True)
    estimator = method.estimator(lang=lang, **given)
    show_log()
    with progress("Training"):
        estimator.fit_examples(examples, held_out, **data)
    estimator.save(output)
    if method.is_pretrained:
        checkpoint.unlink()
    click.echo(f"Saved {estimator.model_.name} for --model {output}")
    if not estimator.model_.reads_text:
        click.echo(
            "It labels only posts that bring the same kind of analysis. To serve raw text, train "
            "on raw text.",
            err=True,
        )
