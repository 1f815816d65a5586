"""Pairs gold labels with their posts, scores what was served, and then learns."""

from stimmung.streams.learner.learner import Bookmark, Learner, Offsets
from stimmung.streams.learner.ledger import Fate
from stimmung.streams.learner.quality import DEFAULT_WINDOW, Quality, read_quality
from stimmung.streams.learner.tally import Tally, count_posts, read_tally

__all__ = [
    "DEFAULT_WINDOW",
    "Bookmark",
    "Fate",
    "Learner",
    "Offsets",
    "Quality",
    "Tally",
    "count_posts",
    "read_quality",
    "read_tally",
]
