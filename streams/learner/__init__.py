"""Pairs gold labels with their posts, scores what was served, and then learns."""

from stimmung.streams.learner.learner import Bookmark, Learner
from stimmung.streams.learner.ledger import Fate
from stimmung.streams.learner.quality import DEFAULT_WINDOW, Quality, read_quality

__all__ = ["DEFAULT_WINDOW", "Bookmark", "Fate", "Learner", "Quality", "read_quality"]
