"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from platformdirs import user_state_path

from stimmung.cli.intake import Intake
from stimmung.schemas.readers import FORMATS, ReadOptions
from stimmung.schemas.readers.columns import Columns
from stimmung.schemas.spellings import parse_language

Command = Callable[..., None]

SOURCE = click.Path(exists=True, dir_okay=False, allow_dash=True)


def setting(name: str, *declarations: str, **attributes: Any) -> Callable[[Command], Command]:
    """An option that the environment can give too."""
    variable = f"STIMMUNG_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", *declarations, envvar=variable, show_envvar=True, **attributes)


def _language(context: click.Context, parameter: click.Parameter, tag: str | None) -> str | None:
    lang = parse_language(tag) if tag else None
    if tag and not lang:
        raise click.BadParameter(f"{tag!r} is not a language code such as de or en")
    return lang


models = setting(
    "model",
    "model_folders",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A trained model in place of the shipped one; once per language.",
)
state = setting(
    "state",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: user_state_path("stimmung"),
    show_default="the user's state folder",
    metavar="DIR",
    help="Where learning is kept without servers.",
)
window = setting(
    "window",
    type=click.IntRange(1, 100_000),
    default=1_000,
    metavar="N",
    help="How many gold labels rolling F1 covers.",
)
output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the labelled posts to this file: a table if it ends in .csv or .tsv.",
)


def reading(command: Command) -> Command:
    """Gives the command an `intake`, and its exit status by what could be read."""

    @click.option(
        "--format", "form", type=click.Choice(FORMATS), help="Overrule the detected format."
    )
    @click.option("--text-column", metavar="NAME", help="The column or key that holds the text.")
    @click.option("--label-column", metavar="NAME", help="The one that holds the gold label.")
    @click.option("--lang", callback=_language, metavar="CODE", help="The language of all posts.")
    @functools.wraps(command)
    def wrapper(
        form: str | None,
        text_column: str | None,
        label_column: str | None,
        lang: str | None,
        **others: Any,
    ) -> None:
        intake = Intake(ReadOptions(form, Columns(text_column, label_column), lang))
        command(intake=intake, **others)
        click.get_current_context().exit(intake.exit_status)

    return wrapper
