import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from stimmung.cli import options
from stimmung.cli.corpora import Corpora, splits_in
from stimmung.cli.intake import Intake, progress
from stimmung.cli.methods import method_options, parameters
from stimmung.models.methods import CLASSIFIERS, METHODS, PARTS
from stimmung.schemas.decoding import Example
from stimmung.schemas.errors import StimmungError

if TYPE_CHECKING:
    from stimmung.models.comparison.results import Finished
    from stimmung.models.comparison.trials import Corpus, Trial


def _some_of(
    choices: Collection[str], *declarations: str, **attributes: Any
) -> Callable[[options.Command], options.Command]:
    """An option that takes `all`, or names that are repeated or set off by commas."""

    def chosen(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> Any:
        choice = click.Choice([*choices, "all"], case_sensitive=False)
        words = (word for text in given for word in text.replace(",", " ").split())
        names = dict.fromkeys(choice.convert(word, parameter, context) for word in words)
        return tuple(choices if "all" in names else names)

    return click.option(*declarations, multiple=True, callback=chosen, **attributes)


@click.command()
@click.argument(
    "folders",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="CORPUS...",
)
@_some_of(METHODS, "-m", "--method", "names", default=["all"], metavar="NAMES", help="What to run.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="comparison",
    metavar="DIR",
    help="For report.html, results.json, and the finished runs with their models.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON, not as a table.")
@method_options
@_some_of(PARTS, "--without", metavar="PARTS", help="Also run without each of these, or `all`.")
@_some_of(CLASSIFIERS, "--classifier", metavar="NAMES", help="Also run with each, or `all`.")
@click.option(
    "--swap-lexicon",
    multiple=True,
    type=click.Path(exists=True),
    metavar="FILE",
    help="Also run with this in place of --lexicon; may be repeated.",
)
@click.option(
    "--weak",
    multiple=True,
    type=options.SOURCE,
    metavar="FILE",
    help="Also run with these posts added, labelled by their emoticons and emoji.",
)
@options.reading
def compare(
    folders: tuple[Path, ...],
    names: tuple[str, ...],
    output: Path,
    as_json: bool,
    without: tuple[str, ...],
    classifier: tuple[str, ...],
    swap_lexicon: tuple[str, ...],
    weak: tuple[str, ...],
    intake: Intake,
    **settings: Any,
) -> None:
    """Train methods on corpora, and score them on the test splits.

    A CORPUS is a folder with a train, a test and perhaps a dev file, as `stimmung corpus fetch`
    and `split` write them. Finished runs are not repeated.
    """
    from stimmung.cli.findings import print_comparison
    from stimmung.models.comparison import report, results
    from stimmung.models.comparison.trials import Experiments, trials_of

    given, corpora = parameters(intake, **settings), Corpora(intake)
    paths = map(Path, swap_lexicon)
    lexicons = {
        name: intake.lexicon(str(path)) for name, path in _by_short_name(list(paths)).items()
    }
    experiments = Experiments(without, classifier, lexicons)
    plans = []
    for name, folder in _by_short_name(folders, stem=False).items():
        corpus = _read(name, folder, corpora)
        own = replace(experiments, weak=_weak_posts(weak, corpus, corpora)) if weak else experiments
        trials = [trial for name in names for trial in trials_of(METHODS[name], given, own)]
        plans.append((corpus, _feasible(trials, corpus, given)))

    comparisons = [
        results.compare(corpus, list(_run(corpus, trials, output / "runs")))
        for corpus, trials in plans
    ]
    encoded = msgspec.json.format(msgspec.json.encode({"corpora": comparisons}))
    (output / "results.json").write_bytes(encoded + b"\n")
    (output / "report.html").write_text(report.render(comparisons), "utf-8")
    if as_json:
        click.echo(encoded)
    else:
        for comparison in comparisons:
            print_comparison(comparison)
    click.echo(f"Wrote {output / 'report.html'} and {output / 'results.json'}.", err=True)


def _by_short_name(paths: Sequence[Path], stem: bool = True) -> dict[str, Path]:
    """As they were typed, where their last parts do not tell them apart."""

    def short(path: Path) -> str:
        path = path.resolve()
        return (
            f"{path.parent.name}/parsed"
            if path.name == "parsed"
            else path.stem
            if stem
            else path.name
        )

    named = {short(path): path for path in paths}
    return named if len(named) == len(set(paths)) else {str(path): path for path in paths}


def _read(name: str, folder: Path, corpora: Corpora) -> "Corpus":
    from stimmung.models.comparison.trials import Corpus

    splits = splits_in(folder)
    for needed in "train", "test":
        if needed not in splits:
            raise StimmungError(
                f"{folder} has no {needed} file; `stimmung corpus split` makes the splits"
            )
    lang, train = corpora.examples([splits["train"]])
    dev = corpora.examples([splits["dev"]], lang)[1] if "dev" in splits else []
    return Corpus(name, lang, train, dev, corpora.examples([splits["test"]], lang)[1])


def _weak_posts(files: Sequence[str], corpus: "Corpus", corpora: Corpora) -> list[Example]:
    from stimmung.models import folders
    from stimmung.models.splits import sameness
    from stimmung.models.weak import balanced, weakly_labelled

    held_out = {sameness(one.post.text) for one in (*corpus.dev, *corpus.test)}
    posts = [
        one for one in corpora.posts(files, corpus.lang)[1] if sameness(one.text) not in held_out
    ]
    if not (examples := balanced(weakly_labelled(posts, folders.shipped_language(corpus.lang)))):
        raise StimmungError(f"{', '.join(files)}: too few posts with emoticons of each polarity")
    click.echo(f"{corpus.name}: {len(examples) // 3:,} weak labels of each kind.", err=True)
    return examples


def _feasible(
    trials: Sequence["Trial"], corpus: "Corpus", given: Mapping[str, Any]
) -> list["Trial"]:
    """Names a missing need before anything is trained."""
    from stimmung.models import folders
    from stimmung.models.analysis.analyst import Analyst

    posts = [one.post for one in corpus.train]
    language, kept, skipped = folders.shipped_language(corpus.lang), [], set()
    sources = {
        parse: Analyst.suited_to(posts, language, given.get("analysis"), parse=parse).reading.source
        for parse in {"parses" in one.method.needs for one in trials if "tags" in one.method.needs}
    }
    for trial in trials:
        is_own = (
            "tags" in trial.method.needs and sources["parses" in trial.method.needs] == "corpus"
        )
        if is_own and (trial.extra_posts or "normalization" in trial.parameters.get("without", ())):
            skipped.add(trial.variant)
        else:
            kept.append(trial)
    for variant in sorted(skipped):
        click.echo(f"{corpus.name}: no run {variant!r} on a corpus's own analysis.", err=True)
    return kept


def _run(corpus: "Corpus", trials: Sequence["Trial"], folder: Path) -> Iterator["Finished"]:
    from stimmung.models.comparison.results import Finished
    from stimmung.models.comparison.runs import Runner

    runner = Runner(corpus, folder)
    for number, trial in enumerate(trials, 1):
        title = f"{corpus.name} {number}/{len(trials)}: {trial.method.name} {trial.variant}".strip()
        try:
            with progress(title):
                run = runner.run(trial)
        except StimmungError as error:
            raise StimmungError(f"{title}: {error}") from None
        took = "finished before" if run.is_cached else f"trained in {run.train_seconds:.0f} s"
        print(f"{title}, {took}", file=sys.stderr)
        yield Finished(trial, run)
