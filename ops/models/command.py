"""The command line of a recipe."""

import argparse
import logging
import sys
from collections.abc import Callable
from pathlib import Path

from corpora import LABELLED

from stimmung.schemas.errors import StimmungError


def run(recipe: Callable[[str, Path], None], description: str | None, folders: str) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", type=Path, help=f"holds {folders}")
    parser.add_argument("--lang", choices=LABELLED, action="append")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("stimmung").setLevel(logging.INFO)
    try:
        for lang in arguments.lang or LABELLED:
            recipe(lang, arguments.corpora)
    except StimmungError as error:
        sys.exit(str(error))
