"""Lists the methods, and has the options by which `train` and `compare` set them up."""

from collections.abc import Sequence
from typing import Any

import click

from stimmung.cli import options
from stimmung.cli.intake import Intake
from stimmung.models.methods import METHODS

_LEXICON = click.Path(exists=True)

_lexicon = click.option(
    "--lexicon",
    "lexicons",
    multiple=True,
    type=_LEXICON,
    metavar="FILE",
    help="A polarity lexicon in place of the shipped one; may be repeated.",
)
analysis = click.option(
    "--analysis",
    type=click.Choice(["spacy", "corpus"], case_sensitive=False),
    show_default="the corpus's own, if it has one",
    help="Where lemmas, tags and parses come from.",
)
_auto_lexicon = click.option(
    "--auto-lexicon",
    "auto_lexicons",
    multiple=True,
    type=_LEXICON,
    metavar="FILE",
    help="The same for the automatic lexicon of mohammad and guenther.",
)
_search = click.option("--search", is_flag=True, help="Cross-validate the classifier's parameters.")


def method_options(command: options.Command) -> options.Command:
    """The command passes what these give on to `parameters`."""
    return _lexicon(_auto_lexicon(_search(analysis(command))))


def parameters(
    intake: Intake, lexicons: Sequence[str], auto_lexicons: Sequence[str], **others: Any
) -> dict[str, Any]:
    """The estimator's parameters that the user has set."""
    given = others | {
        "lexicon": [intake.lexicon(file) for file in lexicons],
        "auto_lexicon": [intake.lexicon(file) for file in auto_lexicons],
    }
    return {name: value for name, value in given.items() if value}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def methods(as_json: bool) -> None:
    """List the methods, with their papers and needs."""
    import msgspec

    fields = "name", "paper", "idea", "needs", "parts"
    listed = [{field: getattr(one, field) for field in fields} for one in METHODS.values()]
    if as_json:
        click.echo(msgspec.json.encode(listed))
        return
    for one in METHODS.values():
        click.echo(f"{click.style(f'{one.name:<10}', bold=True)}{one.paper}: {one.idea}")
        click.echo(f"{'':<10}needs: {', '.join(one.needs) or 'nothing'}")
        if one.parts:
            click.echo(f"{'':<10}--without: {', '.join(one.parts)}")
    click.echo(
        "\nLemmas, tags and parses come from spaCy (an extra), or from a corpus that has its own."
        "\nThe lexicon is the shipped one, and probabilities are from the training posts, unless"
        "\n--lexicon names others."
    )
