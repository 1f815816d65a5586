"""Stimmung tells the mood of German and English social posts, and learns from corrections."""

from pathlib import Path
from typing import TYPE_CHECKING

from stimmung.schemas.errors import StimmungError

if TYPE_CHECKING:
    from stimmung.analyzer import Analyzer

__all__ = ["StimmungError", "load"]


def load(*models: str | Path, state: str | Path | None = None) -> "Analyzer":
    """An analyzer with the shipped models, or with the given model folders in their place.

    What it learns lasts as long as the process, unless `state` names a folder to keep it in.

    >>> [post.label for post in load().classify(["Was für ein herrlicher Tag!", "I hate this"])]
    ['positive', 'negative']
    """
    # Imported here, so that the command line can print its help without NumPy.
    from stimmung.analyzer import Analyzer

    return Analyzer(models, state)
